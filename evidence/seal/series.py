"""The seal over a series, or over a lone run.

When a series is sealed, its list of attempts is written to the store's `series` folder. So
removing a run afterwards changes no root and hides no outcome.
"""

from collections.abc import Sequence
from hashlib import sha256

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.parallel import cpu_count, parallel_map
from stillframe._core.evidence.seal.holes import to_utf8
from stillframe._core.evidence.seal.roots import SealedOutcome, seal_bytes
from stillframe._core.evidence.seal.run_seal import ensure_sealed, is_sealed
from stillframe._core.evidence.store import Store, StoredRun
from stillframe._core.evidence.store.check import Problem
from stillframe._core.evidence.store.files import (
    FileLock,
    ReadablePath,
    format_line,
    strip_format_line,
    write_atomically,
)
from stillframe._core.evidence.store.frames import decode_frame, encode_frame


class SealedAttempt(Struct, frozen=True):
    """One run of a sealed series."""

    id: str
    position: int
    hash: bytes
    outcome: SealedOutcome


class Seal(Struct, frozen=True):
    """A commitment to every attempt of a series, or to a lone run."""

    series: str | None
    attempts: list[SealedAttempt | None]
    """None is a run that was removed before it was sealed."""
    timestamp: str | None = None
    """The time that an authority stated for the root, if one was asked just now."""

    @property
    def root(self) -> str:
        """The hash to announce, in hex."""
        return sha256(self.hashed_bytes()).hexdigest()

    def hashed_bytes(self) -> bytes:
        """What the root is the SHA-256 of."""
        return seal_bytes(
            (attempt.hash, attempt.outcome) if attempt else None for attempt in self.attempts
        )

    def as_of(self, root: str) -> "Seal | None":
        """This seal as it was when it had that root, before its series grew."""
        for length in range(len(self.attempts), 0, -1):
            earlier = Seal(self.series, self.attempts[:length])
            if earlier.root == root:
                return earlier
        return None


def ensure_series_sealed(store: Store, run: StoredRun) -> Seal:
    """The seal over a run's whole series, or the run if it is in none. Seals what is not yet."""
    series = run.header.series
    if not series:
        return Seal(None, [_seal_attempt(run)])
    members = store.lookup(series)
    # With few runs left to seal, the cores are better shared within each.
    unsealed_count = sum(not is_sealed(member) for member in members)
    mapper = parallel_map if unsealed_count >= cpu_count() else map
    # Forked workers already have `members`, so they are sent only indexes.
    present = list(mapper(lambda index: _seal_attempt(members[index]), range(len(members))))
    path = store.path / attempts_file_name(series)
    path.parent.mkdir(0o700, exist_ok=True)
    with FileLock(path.parent):
        stored = read_attempts(path) if path.exists() else []
        attempts = _merge_attempts(stored, present)
        if attempts != stored:
            payload = msgspec.msgpack.encode(attempts)
            write_atomically(path, format_line("series") + encode_frame(payload))
    return Seal(series, attempts)


def _seal_attempt(run: StoredRun) -> SealedAttempt:
    seal = ensure_sealed(run)
    return SealedAttempt(run.header.id, run.header.position or 1, seal.hash, seal.outcome)


def _merge_attempts(
    stored: Sequence[SealedAttempt | None], present: list[SealedAttempt]
) -> list[SealedAttempt | None]:
    """The stored list, followed by the runs that are new, with None for each gap before them."""
    remaining = {attempt.id: attempt for attempt in present}
    if not any(attempt and attempt.id in remaining for attempt in stored):
        stored = []  # The whole series was removed, and this is another of the same name.
    attempts = [remaining.pop(attempt.id, attempt) if attempt else None for attempt in stored]
    for new in remaining.values():
        last_position = max((attempt.position for attempt in attempts if attempt), default=0)
        attempts += [None] * (new.position - last_position - 1)
        attempts.append(new)
    return attempts


def attempts_file_name(series: str) -> str:
    """The path of a series' list of attempts, relative to the store."""
    return f"series/{sha256(to_utf8(series)).hexdigest()[:32]}"


def read_attempts(path: ReadablePath) -> list[SealedAttempt | None]:
    data = strip_format_line(path.read_bytes(), "series", path)
    try:
        return msgspec.msgpack.decode(decode_frame(data), type=list[SealedAttempt | None])
    except ValueError:
        raise Damage(
            f"{path} is not what was written. Delete it: the root stays the same unless runs "
            "were removed from the series"
        ) from None


def check_attempts(store: Store) -> list[Problem]:
    """All that is wrong with the store's lists of attempts."""
    problems = []
    for path in sorted(store.path.glob("series/" + "?" * 32)):
        try:
            read_attempts(path)
        except (Damage, BadInput) as error:
            problems.append(Problem(None, None, str(error)))
    return problems
