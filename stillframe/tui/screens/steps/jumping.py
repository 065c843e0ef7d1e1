"""Searching a run, and jumping to its next failure, finding or divergence."""

import re
from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.analysis.search import Found, search
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.bundle.run import BundleRun
from stillframe._core.evidence.run import Run
from stillframe.tui import marks
from stillframe.tui.background import Job
from stillframe.tui.progress_run import Watched
from stillframe.tui.screens.ask import Ask
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.steps.drawing import Drawing

# A larger run is audited and compared only when that is asked for.
_SMALL_BYTES, _SMALL_STEPS = 4 << 20, 500
_WORK: dict[marks.Kind, str] = {
    "match": "Searching",
    "failure": "Reading",
    "finding": "Auditing",
    "divergence": "Comparing",
}
_NONE: dict[marks.Kind, str] = {
    "match": "There is no match. / searches.",
    "failure": "No step has an error, a failed check or damage.",
    "finding": "The audit found nothing at any step.",
    "divergence": "There is no divergence. c compares this run with another.",
}
_ELSEWHERE = {"raw": "the traffic (e shows it)", "stdout": "stdout", "stderr": "stderr"}


class Jumping(Drawing):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("slash", "search", "Search the whole run", "Search"),
        key("n", "jump('match', 1)", "Next match"),
        key("N", "jump('match', -1)", "Previous match"),
        key("f", "jump('failure', 1)", "Next failure: an error, a failed check or damage"),
        key("a", "jump('finding', 1)", "Next finding of the audit"),
        key("x", "jump('divergence', 1)", "Next divergence from the retests or the compared run"),
    ]

    others: Sequence[Run] = ()
    """The runs that this one is compared with. Until one is chosen, they are its retests."""
    query_text = ""
    _is_placed = False

    def read_through(self) -> None:
        if self.outline.size < _SMALL_BYTES and len(self.outline.lines) < _SMALL_STEPS:
            self.seek("finding")
            self.seek("divergence")

    def seek(self, kind: marks.Kind, *, then_jump: bool = False) -> None:
        def work(job: Job) -> marks.Marks:
            job.tell()
            run = Watched(self.run, job.tell)
            if kind == "finding":
                # The audit must know a bundle for one, to allow for its slice.
                return marks.findings(self.run if isinstance(self.run, BundleRun) else run)
            return marks.divergences(run, self.others or self.viewer.retests_of(self.run))

        def done(found: marks.Marks) -> None:
            self.marks[kind] = found
            self.draw_marks()
            if then_jump:
                self.action_jump(kind, 1)
            elif self.number in found:
                self.draw()

        self.work(_WORK[kind], work, done)

    def action_jump(self, kind: marks.Kind, direction: int) -> None:
        if kind in ("finding", "divergence") and kind not in self.marks:
            self.seek(kind, then_jump=True)
            return
        onward = self.sought if (kind, direction) == ("match", 1) else None
        if not (onward and self.panes.reveal_further(onward)):
            self._jump(kind, self.number, direction)

    def _jump(self, kind: marks.Kind, start: int, direction: int) -> None:
        found = self.marks.get(kind, {})
        if not (mark := marks.after(found, start, direction)):
            self.say("There is none so far." if self.is_busy(_WORK[kind]) else _NONE[kind])
            return
        if mark.step == self.number:
            self.draw()
        self.action_go(mark.step)
        sign, style = marks.SIGNS[kind]
        place = f"{sign} {mark.place:,} of {count(len(found), 'step')}  "
        self.say((place, style), "" if self.is_public else found[mark.step])

    def action_search(self) -> None:
        self.app.push_screen(Ask("Search", self.query_text), self.search_for)

    def search_for(self, text: str | None) -> None:
        """Letter case counts only if the text has a capital. An empty text ends the search."""
        if text is None:
            return
        self.stop("Searching")
        self.query_text, self.marks["match"], self._is_placed = text, {}, False
        flags = re.IGNORECASE if text == text.lower() else re.NOFLAG
        pattern = self.sought = re.compile(re.escape(text), flags) if text else None
        self.draw_marks()
        self.draw()

        def work(job: Job) -> None:
            steps = set()
            for found in search(Watched(self.run, job.tell), pattern) if pattern else ():
                if found.step not in steps:
                    steps.add(found.step)
                    job.send(self._found, found)

        if pattern:
            self.work("Searching", work, self._searched)

    def _found(self, found: Found) -> None:
        where = _ELSEWHERE.get(found.kind, f"the {found.kind}")
        self.marks["match"][found.step] = f"In {where}: {found.text}"
        if not self._is_placed and found.step >= self.number:
            self._is_placed = True
            self._jump("match", self.number - 1, 1)

    def _searched(self, _: None) -> None:
        self.draw_marks()
        if not self.marks["match"]:
            self.say(f"{self.query_text!r} is nowhere in this run.")
        elif not self._is_placed or self.number in self.marks["match"]:
            self._jump("match", self.number - 1, 1)
