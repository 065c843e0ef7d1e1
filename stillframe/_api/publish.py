"""`seal()`, `publish()` and `verify()`, and the `Draft` on which a bundle's choices are made."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from stillframe._api.find import AnyPath, Reference, kind_of, reference_text, store_of
from stillframe._api.progress import ProgressBars
from stillframe._core.evidence.base.cluster import connect_cluster
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.suggest import suggest
from stillframe._core.evidence.bundle.manifest import Slice
from stillframe._core.evidence.bundle.timestamps import format_time
from stillframe._core.evidence.datamodel.events import Event, Prompt
from stillframe._core.evidence.lookup import find_run
from stillframe._core.evidence.seal.roots import bundle_root
from stillframe._core.evidence.seal.run_seal import RunSeal
from stillframe._core.evidence.seal.series import Seal, ensure_series_sealed
from stillframe._core.evidence.seal.timestamps import (
    add_timestamp,
    find_timestamps,
    require_authority_url,
)
from stillframe._core.evidence.store import Location, Store, StoredRun
from stillframe._core.evidence.verify import Verification, verify_target
from stillframe._core.redact.apply.picture_choices import PictureOutcome
from stillframe._core.redact.policy import Policy
from stillframe._core.redact.publish import Bundle, require_empty_folder, write_bundle
from stillframe._core.redact.redaction import Hidden, Place, Redaction, SealProgress, no_progress
from stillframe._core.redact.review.listing import MAX_ROWS, Review, list_shown, make_review


def seal(run: Reference, *, timestamp: str | None = None, store: Location = None) -> Seal:
    """Seal a run or series. A run of a series has the root of the whole series.

    `timestamp` is the URL of an RFC 3161 authority. It is sent the root, and its token is stored.
    """
    if timestamp is not None:
        require_authority_url(timestamp)
    opened = store_of([run], store)
    sealed = ensure_series_sealed(opened, _find_stored_runs(opened, run)[0])
    if timestamp is None:
        return sealed
    return replace(sealed, timestamp=format_time(add_timestamp(opened, sealed, timestamp)))


class Draft:
    """A bundle that is not yet written. Its runs are sealed and searched when it is made."""

    def __init__(
        self,
        *runs: Reference,
        policy: Policy | None = None,
        store: Location = None,
        watch: SealProgress = no_progress,
    ) -> None:
        policy = policy or Policy()
        self._store = store_of(runs, store)
        self._runs = {
            run.header.id: run for name in runs for run in _find_stored_runs(self._store, name)
        }
        if not self._runs:
            ls = suggest("ls", store=self._store.path)
            raise BadInput(f"Name at least one run to publish. To list the runs: {ls}")
        one_per_series = {run.header.series or run.header.id: run for run in self._runs.values()}
        self._seals = [ensure_series_sealed(self._store, run) for run in one_per_series.values()]
        self.seals, chosen = self._select_runs(policy)
        self.redaction = self._search(chosen, policy, watch)

    @property
    def policy(self) -> Policy:
        return self.redaction.policy

    @policy.setter
    def policy(self, policy: Policy) -> None:
        self.seals, chosen = self._select_runs(policy)
        if chosen == [seal.run for seal in self.redaction.seals]:
            self.redaction = self.redaction.with_policy(policy)
        else:
            self.redaction = self._search(chosen, policy, self.redaction.progress)

    @property
    def root(self) -> str:
        return bundle_root([bytes.fromhex(seal.root) for seal in self.seals])

    @property
    def profile(self) -> Path | None:
        """The file of the profile whose values are hidden, if there is one."""
        return self.redaction.profile.path if self.redaction.profile else None

    def hidden(self) -> list[Hidden]:
        """Each value that would be hidden, with its label, rule and places."""
        return self.redaction.list_hidden()

    def pictures(self) -> list[PictureOutcome]:
        """Whether each picture would be shown, covered or hidden, and why."""
        return self.redaction.list_pictures()

    def review(self, max_rows: int | None = MAX_ROWS) -> Review:
        """What would still be shown and might matter. With None, each value has its own row."""
        return make_review(list_shown(self.redaction), max_rows)

    def places(self, text: str) -> Counter[Place]:
        """How often any text is at each place."""
        return self.redaction.locate(text)

    def preview(self, run: Reference, step: int) -> list[Event]:
        """A step's events as they would be published. Outside the slice it has none."""
        run_id = find_run(self._store, reference_text(run)).header.id
        is_published = any(seal.run.header.id == run_id for seal in self.redaction.seals)
        return self.redaction.preview(run_id, step) if is_published else []

    def write(self, out: AnyPath, *, sign: AnyPath | None = None) -> Bundle:
        """Write the bundle into a new or empty folder. `sign` is a private SSH key."""
        key = Path(sign).expanduser() if sign else None
        timestamps = [find_timestamps(self._store, seal) for seal in self.seals]
        return write_bundle(self.seals, self.redaction, Path(out), key, timestamps)

    def _search(self, runs: list[StoredRun], policy: Policy, progress: SealProgress) -> Redaction:
        ancestors = _find_ancestors(self._store, runs)
        return Redaction(list(map(RunSeal, runs)), policy, progress, ancestors=ancestors)

    def _select_runs(self, policy: Policy) -> tuple[list[Seal], list[StoredRun]]:
        """The seals that the bundle's root covers, and the runs that it shows."""
        seals = self._seals
        if policy.root:
            earlier = seals[0].as_of(policy.root.strip().lower()) if len(seals) == 1 else None
            if not earlier:
                raise BadInput(
                    f"These runs never had the root {policy.root}. Give a root that the `seal` "
                    "command printed for them, or leave out --root."
                )
            seals = [earlier]
        attempts = [attempt for seal in seals for attempt in seal.attempts if attempt]
        chosen = [
            self._runs[attempt.id]
            for attempt in attempts
            if attempt.id in self._runs and policy.has_run(attempt.position)
        ]
        if not chosen:
            ls = suggest("ls", store=self._store.path)
            raise BadInput(f"No run is left to publish in runs {policy.runs}. To list them: {ls}")
        if policy.slice().steps != Slice().steps:
            for run in chosen:
                _require_sealed_numbering(run)
        first_step = policy.slice().steps[0] or 1
        last_step = max(run.summary.steps or first_step for run in chosen)
        if first_step > last_step:
            raise BadInput(
                f"The last step is {last_step}, so steps {policy.steps} would show nothing."
            )
        return seals, chosen


def publish(
    *runs: Reference,
    out: AnyPath,
    policy: Policy | None = None,
    sign: AnyPath | None = None,
    store: Location = None,
    progress: bool = False,
) -> Bundle:
    """Write a bundle of these runs and series into the new or empty folder `out`."""
    require_empty_folder(Path(out))
    if sign and not Path(sign).expanduser().is_file():
        raise BadInput(f"There is no key at {sign}. Give the file of a private SSH key.")
    return Draft(*runs, policy=policy, store=store, watch=ProgressBars(progress).track).write(
        out, sign=sign
    )


def verify(
    target: Reference | None = None,
    *,
    expect: str | Sequence[str] = (),
    signer: str | None = None,
    timestamp_cert: AnyPath | None = None,
    cluster: str | None = None,
    store: Location = None,
    progress: bool = False,
) -> Verification:
    """Check a stored run, a bundle, a folder that has a SHA256SUMS, or else the whole store.

    `timestamp_cert` is the root certificate of an authority, whose timestamp the bundle must have.
    """
    certificate = None if timestamp_cert is None else Path(timestamp_cert).expanduser()
    roots = [expect] if isinstance(expect, str) else expect
    reference = None if target is None else reference_text(target)
    with connect_cluster(cluster) as workers:
        show_progress = partial(ProgressBars(progress).track, what="Verifying")
        return verify_target(
            store_of([target], store), reference, roots, signer, show_progress, workers, certificate
        )


def _require_sealed_numbering(run: StoredRun) -> None:
    """Steps are chosen from what `show` prints, but a slice is cut from the sealed events."""
    if run.has_custom_events() and _prompt_entries(run.events()) != _prompt_entries(
        run.built_in_events()
    ):
        raise BadInput(
            f"A plug-in numbers the steps of {run.reference} differently from its seal, so a slice "
            "would show other steps than you chose. Slice by --seconds, or set "
            "STILLFRAME_PLUGINS=off, and choose the steps from what this then prints: "
            + suggest("show", run.reference, store=run.store_path)
        )


def _prompt_entries(events: Iterable[Event]) -> list[tuple[int, ...]]:
    """The entries of each prompt. Prompts are what begin steps."""
    return [event.entries for event in events if isinstance(event, Prompt)]


def _find_stored_runs(store: Store, run: Reference) -> list[StoredRun]:
    reference = reference_text(run)
    if kind_of(store, reference) == "bundle":
        raise BadInput(f"{reference} is a bundle already. Name a run in the store.")
    return store.find(reference)


def _find_ancestors(store: Store, runs: list[StoredRun]) -> list[StoredRun]:
    """The runs that these were made from, by a retest or a live replay, at any remove."""
    family = list(runs)
    known = {run.header.id for run in runs}
    for run in family:  # It grows as parents are found.
        parent = run.header.parent
        if parent and parent not in known:
            known.add(parent)
            family += store.lookup(parent)
    return family[len(runs) :]
