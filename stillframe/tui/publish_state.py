"""The user's choices of what to hide and what to slice before publishing, with undo."""

import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from hashlib import sha256
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from stillframe._api.publish import Draft
from stillframe._core.evidence.datamodel.events import Step
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe._core.redact.policy import Policy
from stillframe._core.redact.redaction import Hidden
from stillframe._core.redact.review.listing import Shown, list_shown
from stillframe.tui.background import BackgroundJob

T = TypeVar("T")

ReviewStatus = Literal["accepted", "rejected", "open"]
SliceUnit = Literal["steps", "runs"]
SliceBound = Literal["first", "last"]

NON_EVENT_KINDS = {"entry": "traffic", "run": "header"}
"""What the viewer calls each `Place.kind` that is not a kind of event."""
_FIELD_NAME_RULES = ("BINARY", "COOKIE", "DERIVED", "FIELD")
"""The value that these rules find is the name of a field, and not the secret in it."""


class _Revision(NamedTuple):
    policy: Policy
    accepted: frozenset[str]
    description: str
    """The change that led to this revision, to complete "Undid …"."""


class PublishState:
    """The policy that is being edited for one run or series, and a draft bundle made under it.

    A method that takes a job is slow, and belongs on that job's thread.
    """

    def __init__(self, store: Store, reference: str, policy: Policy) -> None:
        self.store = store
        self.reference = reference
        self._history = [_Revision(policy, frozenset(), "")]
        self._saved_policy = policy
        self._secrets: dict[str, Hidden] = {}
        """By value, all that was found under any revision, so that a rejected one stays listed."""
        self._draft: Draft | None = None
        self._draft_lock = threading.Lock()
        self._draft_job: BackgroundJob | None = None

    @property
    def policy(self) -> Policy:
        return self._history[-1].policy

    @property
    def is_saved(self) -> bool:
        return self.policy == self._saved_policy

    @property
    def is_in_series(self) -> bool:
        return any(run.header.series for run in self.store.lookup(self.reference))

    def list_secrets(self) -> list[Hidden]:
        """Return what was found so far, less the texts that the user hid and then undid."""
        named = {*self.policy.hide, *self.policy.keep}
        secrets = self._secrets.values()
        return [secret for secret in secrets if secret.rule != "SECRET" or secret.value in named]

    def review_status(self, secret: Hidden) -> ReviewStatus:
        policy = self.policy
        if secret.value in policy.hide:
            return "accepted"
        if secret.value in policy.keep or policy.spares(secret.rule, secret.value):
            return "rejected"
        return "accepted" if secret.value in self._history[-1].accepted else "open"

    def secrets_pattern(self) -> re.Pattern[str] | None:
        """Return a pattern for the literal spelling of each value that is known to be hidden."""
        found = [s.value for s in self.list_secrets() if s.rule not in _FIELD_NAME_RULES]
        hidden = {*self.policy.hide, *found}.difference(self.policy.keep)
        longest_first = sorted(hidden, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first))) if hidden else None

    def accept(self, secret: Hidden) -> None:
        keep = tuple(value for value in self.policy.keep if value != secret.value)
        policy = replace(self.policy, keep=keep)
        if secret.rule == "SECRET" or policy.spares(secret.rule, secret.value):
            policy = policy.hiding(secret.value)
        self._revise(policy, f"accepting {secret.label}", accepted=[secret.value])

    def reject(self, secret: Hidden) -> None:
        self._revise(self.policy.keeping(secret.value), f"rejecting {secret.label}")

    def hide(self, *texts: str) -> None:
        policy = reduce(Policy.hiding, texts, self.policy)
        self._revise(policy, "hiding a text" if len(texts) == 1 else f"hiding {len(texts)} texts")

    def undo(self) -> str | None:
        """Undo the last change and return its description, or None if there was none."""
        return self._history.pop().description if len(self._history) > 1 else None

    def slice_bounds(self, unit: SliceUnit) -> tuple[int | None, int | None]:
        # A range of runs is written as a range of steps is.
        return Policy(steps=getattr(self.policy, unit)).slice().steps

    def toggle_slice_bound(self, unit: SliceUnit, bound: SliceBound, number: int) -> None:
        """Set a bound, or clear it if it is `number` already. If they cross, clear the other."""
        first, last = self.slice_bounds(unit)
        if bound == "first":
            first = None if first == number else number
        else:
            last = None if last == number else number
        if first and last and first > last:
            first, last = (first, None) if bound == "first" else (None, last)
        self._revise(replace(self.policy, **{unit: f"{first or ''}:{last or ''}"}), "the slice")

    def describe_slice(self) -> str:
        """Return the slice in words, or "" if everything is published."""
        parts = []
        for unit in "runs", "steps":
            first, last = self.slice_bounds(unit)
            if first or last:
                parts.append(f"{unit} {first or 1} to {last or 'the end'}")
        if self.policy.seconds != ":":
            parts.append(f"seconds {self.policy.seconds}")
        return ", ".join(parts)

    @contextmanager
    def lock_draft(self, job: BackgroundJob) -> Iterator[Draft]:
        """Lend one job the draft, under the current policy. The first call seals the runs."""
        with self._draft_lock:
            job.checkpoint()
            self._draft_job = job
            policy = self.policy
            if self._draft is None:
                self._draft = Draft(
                    self.reference, policy=policy, store=self.store.path, watch=self._track_progress
                )
            elif self._draft.policy != policy:
                self._draft.policy = policy
            yield self._draft

    def find_secrets(self, job: BackgroundJob) -> set[str]:
        """Bring `list_secrets` up to date, and return the values that the current policy hides."""
        with self.lock_draft(job) as draft:
            if draft.policy.keep and not self._secrets:  # List what a loaded policy rejects too.
                strictest = draft.redaction.with_policy(replace(draft.policy, keep=()))
                self._secrets = {secret.value: secret for secret in strictest.list_hidden()}
            hidden = {secret.value: secret for secret in draft.hidden()}
            self._secrets = self._secrets | hidden  # A new dict: the UI thread reads the old one.
        return set(hidden)

    def find_shown(self, job: BackgroundJob) -> list[Shown]:
        """Return the doubtful values that the current policy leaves in view."""
        with self.lock_draft(job) as draft:
            return list_shown(draft.redaction)

    def describe_profile(self) -> str:
        """Return a sentence that names the profile in use, or "" if there is none."""
        profile = self._draft and self._draft.profile
        return f"Using the profile {profile}." if profile else ""

    def preview_step(self, job: BackgroundJob, run: Run, number: int) -> Step:
        """Return a step as the bundle would show it. Outside the slice it has no events."""
        with self.lock_draft(job) as draft:
            return Step(number, tuple(draft.preview(run, number)))

    def save_policy(self) -> Path:
        """Write the policy into the store, which is private. A hash names it, so none is lost."""
        policy = self.policy
        folder = self.store.path / "policies"
        folder.mkdir(0o700, exist_ok=True)
        path = folder / f"{sha256(policy.to_toml().encode()).hexdigest()[:8]}.toml"
        policy.save(path)
        self._saved_policy = policy
        return path

    def _revise(self, policy: Policy, description: str, accepted: Iterable[str] = ()) -> None:
        all_accepted = self._history[-1].accepted.union(accepted)
        self._history.append(_Revision(policy, all_accepted, description))

    def _track_progress(self, runs: Sequence[T], activity: str) -> Iterable[T]:
        # No checkpoint here: if the job stopped, the next would have to start the same work again.
        for number, run in enumerate(runs, 1):
            if self._draft_job:
                self._draft_job.report_progress(f"{activity.lower()} run {number} of {len(runs)}")
            yield run
