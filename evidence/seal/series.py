"""The seal over a series or a lone run.

A series' attempts are noted in the store's `series` folder when it is sealed, so that removing a
run afterwards changes no root and hides no outcome.
"""

import io
from collections.abc import Sequence
from contextlib import closing
from hashlib import sha256

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base.errors import BadInput, Damage
from stillframe._core.evidence.base.parallel import cpu_count, parallel_map
from stillframe._core.evidence.seal.holes import utf8
from stillframe._core.evidence.seal.roots import Outcome, seal_hash
from stillframe._core.evidence.seal.sealed import RunSeal, ensure_sealed, is_sealed
from stillframe._core.evidence.store import Store, StoredRun, files, frames
from stillframe._core.evidence.store.check import Problem


class Attempt(Struct, frozen=True):
    id: str
    position: int
    hash: bytes
    outcome: Outcome


class Seal(Struct, frozen=True):
    series: str | None
    attempts: list[Attempt | None]
    """None is a run that was removed before it was sealed."""

    @property
    def root(self) -> str:
        return seal_hash(
            (each.hash, each.outcome) if each else None for each in self.attempts
        ).hex()

    def as_of(self, root: str) -> "Seal | None":
        """This seal as it was when it had that root, before its series grew."""
        earlier = (Seal(self.series, self.attempts[:n]) for n in range(len(self.attempts), 0, -1))
        return next((seal for seal in earlier if seal.root == root), None)


def ensure_series_sealed(store: Store, run: StoredRun) -> Seal:
    """The seal over a run: that of its whole series, if it has one. It is made where needed."""
    series = run.header.series
    if not series:
        return Seal(None, [_attempt(run)])
    members = store.lookup(series)
    # With few runs left to seal, the cores are better shared within each.
    unsealed = sum(not is_sealed(member) for member in members)
    spread = parallel_map if unsealed >= cpu_count() else map
    present = list(spread(lambda index: _attempt(members[index]), range(len(members))))
    path = store.path / attempts_name(series)
    path.parent.mkdir(0o700, exist_ok=True)
    with closing(files.Lock(path.parent)):
        noted = read_attempts(path) if path.exists() else []
        attempts = _merged(noted, present)
        if attempts != noted:
            payload = msgspec.msgpack.encode(attempts)
            files.replace(path, files.signature("series") + frames.frame(payload))
    return Seal(series, attempts)


def _attempt(run: StoredRun) -> Attempt:
    seal = ensure_sealed(run)
    return Attempt(run.header.id, run.header.position or 1, seal.hash, seal.outcome)


def _merged(noted: Sequence[Attempt | None], present: list[Attempt]) -> list[Attempt | None]:
    new = {attempt.id: attempt for attempt in present}
    if not any(attempt and attempt.id in new for attempt in noted):
        noted = []  # The whole series was removed, and this is another of the same name.
    attempts = [attempt and new.pop(attempt.id, attempt) for attempt in noted]
    for attempt in new.values():
        before = max((each.position for each in attempts if each), default=0)
        attempts += [*[None] * (attempt.position - before - 1), attempt]
    return attempts


def attempts_name(series: str) -> str:
    return f"series/{sha256(utf8(series)).hexdigest()[:32]}"


def read_attempts(path: files.Place) -> list[Attempt | None]:
    data = files.after_signature(path.read_bytes(), "series", path)
    try:
        [(_, payload)] = frames.read_frames(io.BytesIO(data))
        return msgspec.msgpack.decode(payload or b"", type=list[Attempt | None])
    except ValueError:
        raise Damage(
            f"{path} is not what was written. Delete it: the root stays the same unless runs "
            "were removed from the series"
        ) from None


def check_seal(run: StoredRun) -> list[Problem]:
    """What is wrong with a run's seal, if it has one."""
    try:
        for _ in RunSeal(run).records() if is_sealed(run) else ():
            pass
    except (Damage, BadInput) as error:
        return [Problem(run.header.label, None, str(error))]
    return []


def check_attempts(store: Store) -> list[Problem]:
    """All that is wrong with the store's lists of attempts."""
    problems = []
    for path in sorted(store.path.glob("series/" + "?" * 32)):
        try:
            read_attempts(path)
        except (Damage, BadInput) as error:
            problems.append(Problem(None, None, str(error)))
    return problems
