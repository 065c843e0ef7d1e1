"""The manifest, bundle.json: a bundle's root, slice and attempts, and the files that it implies."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec
from msgspec import UNSET, Struct, UnsetType

from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.bundle.untrusted import (
    InvalidBundle,
    UnreadableBundle,
    non_canonical_error,
    parse_json,
)
from stillframe._core.evidence.seal.holes import GRAMMAR_BY_TREE, PICTURE_NAME
from stillframe._core.evidence.seal.roots import ENTRY_KIND, RUN_KIND, SealedOutcome, Skeleton

FORMAT = "stillframe-bundle"
VERSION = 2

MANIFEST_FILE = "bundle.json"
HEADER_FILE = "run.json"
EVENTS_FILE = "events.jsonl"
ENTRIES_FILE = "entries.jsonl"
PROOFS_FILE = "proofs.jsonl"
PARTS_FILE = "parts.jsonl"
PICTURES_FILE = "pictures.jsonl"

RecordKind = Literal["snapshot", "prompt", "response", "effect", "check", "note", "entry"]
RECORD_KINDS: tuple[RecordKind, ...] = get_args(RecordKind)
"""The kinds that a slice can leave out. A run's header record is always published."""
Bounds = tuple[int | None, int | None]
"""The lowest and the highest value, inclusive. None is no bound."""


class Slice(Struct, frozen=True, forbid_unknown_fields=True):
    """Which records of each run are published. The default is all of them."""

    steps: Bounds = None, None
    ms: Bounds = None, None
    kinds: tuple[RecordKind, ...] = RECORD_KINDS

    def includes(self, skeleton: Skeleton) -> bool:
        kind, step, _, ms = skeleton
        if kind == RUN_KIND:
            return True
        return kind in self.kinds and _is_within(step, self.steps) and _is_within(ms, self.ms)


def _is_within(value: int | None, bounds: Bounds) -> bool:
    low, high = bounds
    if value is None:
        return low is None and high is None
    return (low is None or low <= value) and (high is None or value <= high)


class ListedAttempt(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An attempt in the manifest. It has `run` if it is published, and `hash` if it is left out."""

    outcome: SealedOutcome
    run: int | None = None
    hash: str | None = None
    tree: Literal[1, 2] | None = None
    """From version 2 on, a published run names the version of its hash tree."""


class ListedTimestamp(Struct, frozen=True, forbid_unknown_fields=True):
    """A token for the root that a seal had with its first `attempts`. Seals count from 1."""

    seal: int
    attempts: int
    root: str


class Manifest(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: str = FORMAT
    version: int = VERSION
    root: str
    slice: Slice
    seals: list[list[ListedAttempt | None]]
    """The attempts of each series or lone run. None was removed before it was sealed."""
    hidden: dict[str, int]
    """The number of holes with each label."""
    derived: dict[str, int]
    """The version of each derived file's recipe."""
    timestamps: list[ListedTimestamp] | UnsetType = UNSET
    """From version 2 on, if there are any."""
    pictures: dict[str, int] | UnsetType = UNSET
    """The number of covered tiles in each picture file, by its path. Likewise if there are any."""

    @property
    def attempts(self) -> list[ListedAttempt | None]:
        return [attempt for seal in self.seals for attempt in seal]

    @property
    def published(self) -> list[ListedAttempt]:
        return [attempt for attempt in self.attempts if attempt and attempt.run is not None]

    @property
    def covered_pictures(self) -> int:
        return sum(map(bool, (self.pictures or {}).values()))

    def timestamp_files(self) -> dict[str, ListedTimestamp]:
        return {f"timestamps/{n}.tsr": listed for n, listed in enumerate(self.timestamps or (), 1)}

    def files(self) -> Iterator[str]:
        """The files that the bundle's SHA256SUMS must list."""
        yield MANIFEST_FILE
        yield from self.derived
        yield from self.timestamp_files()
        yield from self.pictures or ()
        folders = dict.fromkeys(path.rsplit("/", 2)[0] for path in self.pictures or ())
        yield from (f"{folder}/{PICTURES_FILE}" for folder in folders)
        for attempt in self.published:
            yield from (f"runs/{attempt.run}/{name}" for name in run_files(self.version))

    def to_json(self) -> bytes:
        """The content of bundle.json, in the one form that it may have."""
        text = json.dumps(msgspec.to_builtins(self), ensure_ascii=False, indent=1)
        return text.encode(errors="backslashreplace") + b"\n"


def run_files(version: int) -> list[str]:
    """The files of each published run, in a bundle of this version."""
    return [HEADER_FILE, EVENTS_FILE, ENTRIES_FILE, PROOFS_FILE] + [PARTS_FILE] * (version > 1)


def run_folder(bundle: Path, attempt: ListedAttempt) -> Path:
    """The folder of a published attempt."""
    return bundle / "runs" / str(attempt.run)


def format_outcomes(attempts: Iterable[ListedAttempt | None]) -> str:
    """As in "2 passed, 1 with no outcome". The recipes of version 1 depend on these words."""
    words = {True: "passed", False: "failed", None: "with no outcome"}
    tally = Counter(words[attempt.outcome.passed] if attempt else "removed" for attempt in attempts)
    return ", ".join(
        f"{tally[word]} {word}" for word in [*words.values(), "removed"] if tally[word]
    )


def file_for_kind(kind: str) -> str:
    """The file of a run that holds its records of this kind."""
    return {RUN_KIND: HEADER_FILE, ENTRY_KIND: ENTRIES_FILE}.get(kind, EVENTS_FILE)


def is_bundle(folder: Path) -> bool:
    # Or deleting bundle.json would turn a bundle into a plain folder, with fewer checks.
    if (folder / "runs/1" / PROOFS_FILE).exists():
        return True
    path = folder / MANIFEST_FILE
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return FORMAT.encode() in file.read(4096)  # Other tools have a bundle.json too.


def read_manifest(folder: Path) -> Manifest:
    """Read bundle.json, and check its version and its form."""
    path = folder / MANIFEST_FILE
    if not path.exists():
        raise InvalidBundle("sums", f"{MANIFEST_FILE}: missing")
    if path.stat().st_size > BODY.value:
        raise UnreadableBundle("json", str(BODY.refusal(str(path))))
    data = path.read_bytes()
    value = parse_json(data, path)
    _check_version(value if type(value) is dict else {}, path)
    try:
        manifest = msgspec.convert(value, Manifest)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InvalidBundle("form", f"{path}: {error}") from None
    if manifest.to_json() != data:
        raise non_canonical_error(data, path)
    if not _has_valid_attempts(manifest):
        raise InvalidBundle("form", f"{path} does not list its attempts as the format demands")
    if not _has_valid_timestamps(manifest):
        raise InvalidBundle("form", f"{path} does not list its timestamps as the format demands")
    if not _has_valid_pictures(manifest):
        raise InvalidBundle("form", f"{path} does not list its pictures as the format demands")
    kinds = manifest.slice.kinds
    if list(kinds) != [kind for kind in RECORD_KINDS if kind in kinds]:
        raise InvalidBundle("form", f"{path} does not list the slice's kinds once each, in order")
    return manifest


def _check_version(fields: dict[str, Any], path: Path) -> None:
    name, version = fields.get("format"), fields.get("version")
    if name != FORMAT or type(version) is not int or not 1 <= version <= VERSION:
        raise UnreadableBundle(
            "version",
            f"{path} has format {name!r:.40}, version {version!r:.20}, and this stillframe "
            f"reads {FORMAT} up to version {VERSION}. Upgrade stillframe to open it.",
        )
    attempts = (it for seal in _items(fields.get("seals")) for it in _items(seal))
    for attempt in attempts if version > 1 else ():
        if type(attempt) is dict and attempt.get("run") is not None:
            tree = attempt.get("tree")
            if type(tree) is not int or tree not in GRAMMAR_BY_TREE:
                message = f"{path} has a run whose hash tree is of version {tree!r:.20}."
                raise UnreadableBundle("version", f"{message} Upgrade stillframe to open it.")


def _items(value: Any) -> list[Any]:
    return list(value.values()) if type(value) is dict else value if type(value) is list else []


def _has_valid_timestamps(manifest: Manifest) -> bool:
    if manifest.timestamps is UNSET:
        return True
    lengths = dict(enumerate(map(len, manifest.seals), 1))
    fits = [0 < listed.attempts <= lengths.get(listed.seal, 0) for listed in manifest.timestamps]
    return manifest.version > 1 and bool(fits) and all(fits)


def _has_valid_pictures(manifest: Manifest) -> bool:
    """Each is in the folder of a run whose tree has pictures."""
    if manifest.pictures is UNSET:
        return True
    runs = {str(attempt.run) for attempt in manifest.published if attempt.tree == 2}
    paths = [re.fullmatch(f"runs/([0-9]+)/{PICTURE_NAME.pattern}", it) for it in manifest.pictures]
    return bool(paths) and all(path and path[1] in runs for path in paths)


def _has_valid_attempts(manifest: Manifest) -> bool:
    """No seal is empty, the runs count up from 1, and an attempt has either a run or a hash."""
    numbers = [attempt.run for attempt in manifest.published]
    listed = [attempt for attempt in manifest.attempts if attempt]
    return (
        all(manifest.seals)
        and bool(numbers)
        and numbers == list(range(1, len(numbers) + 1))
        and all((attempt.run is None) != (attempt.hash is None) for attempt in listed)
        and all(bool(it.tree) == (bool(it.run) and manifest.version > 1) for it in listed)
    )
