"""Sealing, publishing and verifying."""

from collections.abc import Sequence
from os import PathLike, fspath
from pathlib import Path

from evidence.cluster import connected
from evidence.errors import BadInput
from evidence.lookup import bundle_at
from evidence.seal.sealed import Sealed
from evidence.seal.series import Seal, seal_of
from evidence.store import Location, Store, StoredRun
from evidence.verifying import Report, verify_anything
from redact.policy import Policy
from redact.redaction import Finding, Place, Progress, Redaction
from redact.writing import Bundle, refuse_taken, write_bundle

__all__ = [
    "Bundle",
    "Draft",
    "Finding",
    "Place",
    "Policy",
    "Report",
    "Seal",
    "publish",
    "seal",
    "verify",
]

Folder = str | PathLike[str]


def seal(run: str, *, store: Location = None) -> Seal:
    """Seal a run or series. A run of a series has the root of the whole series."""
    opened = Store(store)
    return seal_of(opened, _stored(opened, run)[0])


class Draft:
    """A bundle that is not yet written. Its runs are sealed and searched when it is made.

    Its `redaction` has `findings()`, `places(text)` and `preview(run_id, step)`.
    """

    def __init__(
        self,
        *runs: str,
        policy: Policy | None = None,
        store: Location = None,
        progress: Progress = lambda seals, _: seals,
    ) -> None:
        self._store = opened = Store(store)
        self._runs = {run.header.id: run for name in runs for run in _stored(opened, name)}
        groups = {run.header.series or run.header.id: run for run in self._runs.values()}
        self._seals = [seal_of(opened, run) for run in groups.values()]
        self.seals, chosen = self._choose(policy or Policy())
        self.redaction = self._search(chosen, policy or Policy(), progress)

    @property
    def policy(self) -> Policy:
        return self.redaction.policy

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self.seals, chosen = self._choose(policy)
        if chosen == [each.run for each in self.redaction.seals]:
            self.redaction = self.redaction.under(policy)
        else:
            self.redaction = self._search(chosen, policy, self.redaction.progress)

    def write(self, out: Folder, *, sign: Folder | None = None) -> Bundle:
        key = Path(sign).expanduser() if sign else None
        return write_bundle(self.seals, self.redaction, Path(out), key)

    def _search(self, runs: list[StoredRun], policy: Policy, progress: Progress) -> Redaction:
        ancestors = _ancestors(self._store, runs)
        return Redaction(list(map(Sealed, runs)), policy, progress, ancestors=ancestors)

    def _choose(self, policy: Policy) -> tuple[list[Seal], list[StoredRun]]:
        seals = self._seals
        if policy.root:
            earlier = seals[0].as_of(policy.root.strip().lower()) if len(seals) == 1 else None
            if not earlier:
                raise BadInput(
                    f"These runs never had the root {policy.root}. See `stillframe seal`."
                )
            seals = [earlier]
        attempts = [attempt for each in seals for attempt in each.attempts if attempt]
        chosen = [
            self._runs[attempt.id]
            for attempt in attempts
            if attempt.id in self._runs and policy.has_run(attempt.position)
        ]
        if not chosen:
            raise BadInput(f"No run is left to publish in runs {policy.runs}. See `stillframe ls`.")
        first, _ = policy.slice().steps
        if (first or 1) > (most := max(run.summary.steps or first or 1 for run in chosen)):
            raise BadInput(f"The last step is {most}, so steps {policy.steps} would show nothing.")
        return seals, chosen


def publish(
    *runs: str,
    out: Folder,
    policy: Policy | None = None,
    sign: Folder | None = None,
    store: Location = None,
    progress: Progress = lambda seals, _: seals,
) -> Bundle:
    """Write a bundle of these runs and series into the new or empty folder `out`."""
    refuse_taken(Path(out))
    if sign and not Path(sign).expanduser().is_file():
        raise BadInput(f"There is no key at {sign}. Give the file of a private SSH key.")
    return Draft(*runs, policy=policy, store=store, progress=progress).write(out, sign=sign)


def verify(
    target: Folder | None = None,
    *,
    expect: str | Sequence[str] = (),
    signer: str | None = None,
    cluster: str | None = None,
    store: Location = None,
) -> Report:
    """Check a stored run, a bundle, a folder that has a SHA256SUMS, or else the whole store."""
    roots = [expect] if isinstance(expect, str) else expect
    reference = None if target is None else fspath(target)
    with connected(cluster) as workers:
        return verify_anything(Store(store), reference, roots, signer, cluster=workers)


def _stored(store: Store, reference: str) -> list[StoredRun]:
    if not store.lookup(reference) and bundle_at(reference):
        raise BadInput(f"{reference} is a bundle already. Name a run in the store.")
    return store.find(reference)


def _ancestors(store: Store, runs: list[StoredRun]) -> list[StoredRun]:
    family, known = list(runs), {run.header.id for run in runs}
    for run in family:  # It grows as parents are found.
        if (parent := run.header.parent) and parent not in known:
            known.add(parent)
            family += store.lookup(parent)
    return family[len(runs) :]
