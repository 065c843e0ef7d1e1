"""The top of the tree: from the hashes of records to the root. Fixed by the format."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from stillframe._core.evidence.run import Summary
from stillframe._core.evidence.seal.tree import canonical_json, digest

RUN, ENTRY = "run", "entry"


class Skeleton(NamedTuple):
    """What cannot be hidden of a record."""

    kind: str
    step: int
    status: str
    ms: int | None

    def over(self, record_hash: bytes) -> bytes:
        return digest(b"R", canonical_json(self), record_hash)


class Verdict(Struct, frozen=True, forbid_unknown_fields=True):
    ok: bool
    by: str


class Outcome(Struct, frozen=True, forbid_unknown_fields=True):
    """What cannot be hidden of a run. The names of its checks can hold secrets, so they can."""

    passed: bool | None
    ending: str
    exit_code: int | None
    steps: int | None
    checks: tuple[Verdict, ...]

    @classmethod
    def of(cls, summary: Summary) -> "Outcome":
        checks = tuple(Verdict(check.ok, check.by) for check in summary.checks)
        return cls(summary.passed, summary.ending, summary.exit_code, summary.steps, checks)


def status_of(event: dict[str, Any]) -> str | None:
    if event.get("kind") == "check":
        ok = event.get("ok")
        return "ok" if ok is True else "failed" if ok is False else None
    return "ok" if event.get("error") is None else "error"


def seal_hash(attempts: Iterable[tuple[bytes, Outcome] | None]) -> bytes:
    return digest(b"Z", *(_attempt_hash(*each) if each else digest(b"X") for each in attempts))


def _attempt_hash(run_hash: bytes, outcome: Outcome) -> bytes:
    return digest(b"U", run_hash, canonical_json(msgspec.to_builtins(outcome)))


def root_of(seal_hashes: Sequence[bytes]) -> str:
    return (seal_hashes[0] if len(seal_hashes) == 1 else digest(b"B", *seal_hashes)).hex()
