"""bundle.json, and the files that it calls for."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.bundle.reading import Invalid, Refused, loaded, misspelled
from stillframe._core.evidence.seal.roots import ENTRY, RUN, Outcome, Skeleton

NAME = "bundle.json"
FORMAT, VERSION = "stillframe-bundle", 1
HEADER, EVENTS, ENTRIES, PROOFS = "run.json", "events.jsonl", "entries.jsonl", "proofs.jsonl"
RUN_FILES = HEADER, EVENTS, ENTRIES, PROOFS

Kind = Literal["snapshot", "prompt", "response", "effect", "check", "note", "entry"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Bounds = tuple[int | None, int | None]


class Slice(Struct, frozen=True, forbid_unknown_fields=True):
    steps: Bounds = None, None
    ms: Bounds = None, None
    kinds: tuple[Kind, ...] = KINDS

    def holds(self, skeleton: Skeleton) -> bool:
        kind, step, _, ms = skeleton
        inside = kind in self.kinds and _within(step, self.steps) and _within(ms, self.ms)
        return inside or kind == RUN


def _within(value: int | None, bounds: Bounds) -> bool:
    low, high = bounds
    if value is None:
        return low is high is None
    return (low is None or low <= value) and (high is None or value <= high)


class Listed(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An attempt. It has `run` if it is published, and `hash` if it is left out."""

    outcome: Outcome
    run: int | None = None
    hash: str | None = None


class Manifest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: str = FORMAT
    version: int = VERSION
    root: str
    slice: Slice
    seals: list[list[Listed | None]]
    hidden: dict[str, int]
    derived: dict[str, int]

    @property
    def attempts(self) -> list[Listed | None]:
        return [attempt for seal in self.seals for attempt in seal]

    @property
    def published(self) -> list[Listed]:
        return [attempt for attempt in self.attempts if attempt and attempt.run is not None]

    def files(self) -> Iterator[str]:
        yield from [NAME, *self.derived]
        yield from (f"runs/{each.run}/{name}" for each in self.published for name in RUN_FILES)

    def written(self) -> bytes:
        text = json.dumps(msgspec.to_builtins(self), ensure_ascii=False, indent=1)
        return text.encode(errors="backslashreplace") + b"\n"


def outcomes(attempts: Iterable[Listed | None]) -> str:
    """As in "2 passed, 1 with no outcome". The recipes of version 1 depend on these words."""
    words = {True: "passed", False: "failed", None: "with no outcome"}
    counts = Counter(words[each.outcome.passed] if each else "removed" for each in attempts)
    return ", ".join(f"{counts[it]} {it}" for it in [*words.values(), "removed"] if counts[it])


def file_of(kind: str) -> str:
    """The file that holds records of this kind."""
    return {RUN: HEADER, ENTRY: ENTRIES}.get(kind, EVENTS)


def is_bundle(folder: Path) -> bool:
    """Other tools have a bundle.json too."""
    path = folder / NAME
    if (folder / "runs/1" / PROOFS).exists():  # Or deleting bundle.json would leave a plain folder.
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(4096)


def read_manifest(folder: Path) -> Manifest:
    path = folder / NAME
    if not path.exists():
        raise Invalid("sums", f"{NAME}: missing")
    if path.stat().st_size > BODY.value:
        raise Refused("json", str(BODY.refusal(str(path))))
    data = path.read_bytes()
    value = loaded(data, path)
    told = (value.get("format"), value.get("version")) if type(value) is dict else (None, None)
    if told != (FORMAT, VERSION) or type(told[1]) is not int:
        raise Refused(
            "version",
            f"{path} has format {told[0]!r:.40}, version {told[1]!r:.20}, and this stillframe "
            f"reads {FORMAT} version {VERSION}. Upgrade stillframe to open it.",
        )
    try:
        manifest = msgspec.convert(value, Manifest)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise Invalid("form", f"{path}: {error}") from None
    if manifest.written() != data:
        raise misspelled(data, path)
    numbers = [attempt.run for attempt in manifest.published]
    if (
        not (numbers and all(manifest.seals))
        or numbers != list(range(1, len(numbers) + 1))
        or any(each and (each.run is None) == (each.hash is None) for each in manifest.attempts)
    ):
        raise Invalid("form", f"{path} does not list its attempts as the format demands")
    if list(manifest.slice.kinds) != [kind for kind in KINDS if kind in manifest.slice.kinds]:
        raise Invalid("form", f"{path} does not list the slice's kinds once each, in order")
    return manifest
