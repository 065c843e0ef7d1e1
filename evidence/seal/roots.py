"""The top of the hash tree, from the hashes of records to the root. Fixed by the format.

R row   C run   U attempt   X removed attempt   Z seal   B bundle of several seals
"""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, NamedTuple, Self

import msgspec
from msgspec import Struct

from stillframe._core.evidence.run import Summary
from stillframe._core.evidence.seal.tree import canonical_json, tagged_hash

# A record is a run's header, an entry, or an event, whose kind is the event's own.
RUN_KIND = "run"
ENTRY_KIND = "entry"


class Skeleton(NamedTuple):
    """The facts about a record that are published even when the record is not."""

    kind: str
    step: int
    status: str
    ms: int | None


class SealedCheck(Struct, frozen=True, forbid_unknown_fields=True):
    """A check's result. Its name can hold a secret, so that is in the run's header record."""

    ok: bool
    by: str


class SealedOutcome(Struct, frozen=True, forbid_unknown_fields=True):
    """How a run ended. This is published even when the run is not."""

    passed: bool | None
    ending: str
    exit_code: int | None
    steps: int | None
    checks: tuple[SealedCheck, ...]

    @classmethod
    def from_summary(cls, summary: Summary) -> Self:
        checks = tuple(SealedCheck(check.ok, check.by) for check in summary.checks)
        return cls(summary.passed, summary.ending, summary.exit_code, summary.steps, checks)

    def is_consistent(self) -> bool:
        """Whether `passed` follows from the rest. Every release has sealed it by this rule."""
        if self.ending == "killed":
            return self.passed is False
        if self.ending != "exited" or (self.exit_code is None and not self.checks):
            return self.passed is None
        return self.passed is (not self.exit_code and all(check.ok for check in self.checks))


def event_status(event: dict[str, Any]) -> str | None:
    """The status in an event's skeleton. None for a check whose `ok` is not a boolean."""
    if event.get("kind") != "check":
        return "ok" if event.get("error") is None else "error"
    if type(event.get("ok")) is not bool:
        return None
    return "ok" if event["ok"] else "failed"


def row_hash(skeleton: Skeleton, record_hash: bytes) -> bytes:
    return tagged_hash(b"R", canonical_json(skeleton), record_hash)


class RunHasher:
    """Computes a run's hash from the hashes of its rows, in order."""

    def __init__(self) -> None:
        self._hash = sha256(b"C")

    def add(self, row_hashes: bytes) -> None:
        """Add the hash of one row, or those of several, concatenated."""
        self._hash.update(row_hashes)

    def digest(self) -> bytes:
        return self._hash.digest()


def seal_hash(attempts: Iterable[tuple[bytes, SealedOutcome] | None]) -> bytes:
    """Each attempt is a run's hash and outcome, or None if it was removed before it was sealed."""
    return sha256(seal_bytes(attempts)).digest()


def seal_bytes(attempts: Iterable[tuple[bytes, SealedOutcome] | None]) -> bytes:
    """What a seal's hash is the SHA-256 of."""
    return b"".join([b"Z", *map(_attempt_hash, attempts)])


def _attempt_hash(attempt: tuple[bytes, SealedOutcome] | None) -> bytes:
    if attempt is None:
        return tagged_hash(b"X")
    run_hash, outcome = attempt
    return tagged_hash(b"U", run_hash, canonical_json(msgspec.to_builtins(outcome)))


def bundle_root(seal_hashes: Sequence[bytes]) -> str:
    """A bundle of one seal has that seal's root, which is the one that was announced."""
    return (seal_hashes[0] if len(seal_hashes) == 1 else tagged_hash(b"B", *seal_hashes)).hex()
