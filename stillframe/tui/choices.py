"""What the author has chosen to hide and to slice, with every earlier state for undo."""

import re
import shlex
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Step
from stillframe._core.evidence.run import Run
from stillframe._core.evidence.store import Store
from stillframe._core.redact.policy import Policy
from stillframe.tui.background import Job

if TYPE_CHECKING:
    from stillframe._api.publish import Draft
    from stillframe._core.redact.redaction import Hidden

T = TypeVar("T")

PLACES = {"entry": "traffic", "run": "header"}
"""The kinds of place that are no event, in a reader's words."""
_NAMED_BY_PLACE = ("BINARY", "COOKIE", "DERIVED", "FIELD")
"""The value of such a finding is the name of a field, and not the secret in it."""


class _State(NamedTuple):
    policy: Policy
    accepted: frozenset[str]
    change: str


class Choices:
    def __init__(self, store: Store, reference: str, policy: Policy) -> None:
        """`reference` names the run or the series that would be published."""
        self.store, self.reference = store, reference
        self.found: dict[str, Hidden] = {}
        """By value, all that was found under any of the policies. A rejected one stays listed."""
        self._states = [_State(policy, frozenset(), "")]
        self._saved = policy
        self._draft: Draft | None = None
        self._lock = threading.Lock()
        self._job: Job | None = None

    @property
    def policy(self) -> Policy:
        return self._states[-1].policy

    @property
    def is_saved(self) -> bool:
        return self.policy == self._saved

    @property
    def is_of_series(self) -> bool:
        return any(run.header.series for run in self.store.lookup(self.reference))

    def verdict(self, finding: "Hidden") -> Literal["accepted", "rejected", "open"]:
        policy = self.policy
        if finding.value in policy.hide:
            return "accepted"
        if finding.value in policy.keep or policy.spares(finding.rule, finding.value):
            return "rejected"
        return "accepted" if finding.value in self._states[-1].accepted else "open"

    def listed(self) -> list["Hidden"]:
        named = {*self.policy.hide, *self.policy.keep}
        return [f for f in self.found.values() if f.rule != "SECRET" or f.value in named]

    def accept(self, finding: "Hidden") -> None:
        policy = replace(self.policy, keep=tuple(k for k in self.policy.keep if k != finding.value))
        if finding.rule == "SECRET" or policy.spares(finding.rule, finding.value):
            policy = policy.hiding(finding.value)
        self._change(policy, f"accepting {finding.label}", finding.value)

    def reject(self, finding: "Hidden") -> None:
        self._change(self.policy.keeping(finding.value), f"rejecting {finding.label}")

    def hide(self, text: str) -> None:
        self._change(self.policy.hiding(text), "hiding a text")

    def set_end(self, of: Literal["steps", "runs"], end: Literal[0, 1], number: int) -> None:
        """Put one end of the slice here, or take it away if it is here already."""
        ends = list(self.ends(of))
        ends[end] = None if ends[end] == number else number
        if ends[0] and ends[1] and ends[0] > ends[1]:
            ends[1 - end] = None
        text = ":".join(str(each or "") for each in ends)
        self._change(replace(self.policy, **{of: text}), "the slice")

    def ends(self, of: Literal["steps", "runs"]) -> tuple[int | None, int | None]:
        return Policy(steps=getattr(self.policy, of)).slice().steps

    def slice_in_words(self) -> str:
        parts = []
        for of in "runs", "steps":
            first, last = self.ends(of)
            parts += [f"{of} {first or 1} to {last or 'the end'}"] if first or last else []
        parts += [f"seconds {self.policy.seconds}"] * (self.policy.seconds != ":")
        return ", ".join(parts)

    def undo(self) -> str | None:
        """What was undone, in words."""
        return self._states.pop().change if len(self._states) > 1 else None

    @contextmanager
    def drafted(self, job: Job) -> Iterator["Draft"]:
        """The draft under today's policy, for one job at a time. The first time seals the runs."""
        from stillframe._api.publish import Draft

        with self._lock:
            job.tell()
            self._job, policy = job, self.policy
            if self._draft is None:
                self._draft = Draft(
                    self.reference, policy=policy, store=self.store.path, watch=self._progress
                )
            elif self._draft.policy != policy:
                self._draft.policy = policy
            yield self._draft

    def find(self, job: Job) -> set[str]:
        """Bring `found` up to date, and give the values that have a hole."""
        with self.drafted(job) as draft:
            if draft.policy.keep and not self.found:  # What a saved policy rejects is listed too.
                unspared = draft.redaction.under(replace(draft.policy, keep=()))
                self.found = {finding.value: finding for finding in unspared.findings()}
            findings = {finding.value: finding for finding in draft.hidden()}
            self.found = self.found | findings
        return set(findings)

    def public(self, job: Job, run: Run, step: int) -> Step:
        """A step as the bundle would show it. Outside the slice it has no events."""
        with self.drafted(job) as draft:
            return Step(step, tuple(draft.preview(run, step)))

    def secrets(self) -> re.Pattern[str] | None:
        """What is known to be hidden, as it is plainly spelled."""
        found = (f.value for f in self.listed() if f.rule not in _NAMED_BY_PLACE)
        hidden = {*self.policy.hide, *found}.difference(self.policy.keep)
        longest_first = sorted(hidden, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first))) if hidden else None

    def save(self) -> Path:
        """Into the store, which is private. The name is a hash, so none replaces another."""
        policy, folder = self.policy, self.store.path / "policies"
        folder.mkdir(0o700, exist_ok=True)
        path = folder / f"{sha256(policy.to_toml().encode()).hexdigest()[:8]}.toml"
        policy.save(path)
        self._saved = policy
        return path

    def command(self, name: str, policy: Path, *more: str) -> str:
        """A command line that takes these choices up again."""
        store = [] if self.store.path == Path(".stillframe") else ["--store", str(self.store.path)]
        words = name, self.reference, "--policy", str(policy), *more, *store
        return shlex.join(["stillframe", *words])

    def _change(self, policy: Policy, change: str, *accepted: str) -> None:
        self._states.append(_State(policy, self._states[-1].accepted.union(accepted), change))

    def _progress(self, runs: Sequence[T], doing: str) -> Iterable[T]:
        # It never stops the job: the next one would have to begin the same work again.
        for number, run in enumerate(runs, 1):
            if self._job:
                self._job.report(f"{doing.lower()} run {number} of {len(runs)}")
            yield run
