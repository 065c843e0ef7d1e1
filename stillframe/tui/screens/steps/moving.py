"""Reading a run in the background, and moving through its steps, even ones yet to be read."""

import re
import time
from abc import abstractmethod
from typing import ClassVar

from textual.binding import Binding, BindingType

from stillframe._core.evidence.run import Run
from stillframe.tui.background import Job, give_way
from stillframe.tui.screens.ask import Ask
from stillframe.tui.screens.frame import Frame, key
from stillframe.tui.step_index import Line, Outline

END = 1 << 62


class Moving(Frame):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("j", "move(1)", "Next step (also ↓ and →)", "Step", "j k"),
        key("k", "move(-1)", "Previous step (also ↑ and ←)"),
        Binding("down,right", "move(1)", show=False),
        Binding("up,left", "move(-1)", show=False),
        key("g", "go(1)", "First step"),
        key("G", f"go({END})", "Last step, and follow a run that is being recorded"),
        key("colon", "ask_step", "Go to a step by its number"),
    ]

    def __init__(self, run: Run, step: int | None = None) -> None:
        super().__init__()
        self.outline = Outline(run)
        self.index = -1
        self.is_read = False
        self._wanted: int | None = step or 0
        """The number of a step to go to as soon as it is read."""
        self._drawn: Line | None = None

    @property
    def run(self) -> Run:
        return self.outline.run

    @property
    def number(self) -> int:
        return self.outline.lines[self.index].number if self.index >= 0 else 0

    @property
    def is_following(self) -> bool:
        return self._wanted == END

    @abstractmethod
    def draw_step(self) -> None: ...

    @abstractmethod
    def draw_lines(self) -> None:
        """More of the run has been read."""

    @abstractmethod
    def draw_head(self) -> None: ...

    def draw(self) -> None:
        if self.index >= 0:
            self._drawn = self.outline.lines[self.index]
            self.draw_step()

    def on_mount(self) -> None:
        give_way(self)
        self.work("Reading", self._read, lambda _: None)

    def _read(self, job: Job) -> None:
        outline = self.outline
        while True:
            began = told = time.monotonic()
            for line in outline.read():
                has_come = self._wanted is not None and not self._is_awaited()
                if (has_come and not self.is_read) or time.monotonic() > told + 0.5:
                    told = time.monotonic()
                    job.send(self._grown)
                job.tell(f"step {line.number:,}", self._is_awaited)
            job.send(self._all_read)
            # A long run takes long to read again, and must not keep a core busy.
            job.rest(2 * (time.monotonic() - began) if outline.is_live else 0)
            while outline.is_live and not outline.has_changed():
                job.rest(0.25)
            if not outline.is_live:
                return

    def _is_awaited(self) -> bool:
        """Whether the step that was asked for is yet to be read."""
        lines, wanted = self.outline.lines, self._wanted
        return not self.is_read and wanted is not None and (not lines or lines[-1].number < wanted)

    def _all_read(self) -> None:
        self.is_read = True
        self.rest("Reading")
        self._grown()
        if not self.outline.is_live:
            self.read_through()

    def read_through(self) -> None:
        """Called once all of a finished run is read."""

    def _grown(self) -> None:
        lines = self.outline.lines
        self.draw_lines()
        if self._wanted is not None:
            self.action_go(self._wanted)
        elif self.index >= 0 and lines[self.index] != self._drawn:
            self.draw()
        self.draw_head()

    def action_move(self, by: int) -> None:
        if 0 <= self.index + by < len(self.outline.lines):
            self._wanted = None
            self._show(self.index + by)
        elif by > 0 and not self.is_read:
            self.action_go(min(END, max(self._wanted or 0, self.number) + by))

    def action_go(self, number: int) -> None:
        lines, index = self.outline.lines, self.outline.index_of(number)
        is_coming = not self.is_read or self.outline.is_live
        self._wanted = number if index == len(lines) and is_coming else None
        if lines and (index < len(lines) or self.is_read):
            self._show(min(index, len(lines) - 1))
            if self._wanted is None and number not in (0, 1, END, self.number):
                self.say(f"There is no step {number:,}. This is the nearest.")
        self.draw_head()

    def _show(self, index: int) -> None:
        if index != self.index or self.outline.lines[index] != self._drawn:
            self.index = index
            give_way(self)
            self.clear_selection()
            self.draw()

    def action_ask_step(self) -> None:
        def go(text: str | None) -> None:
            if text and re.fullmatch(r"[0-9]{1,12}", digits := text.replace(",", "").strip()):
                self.action_go(int(digits))
            elif text:
                self.warn("Give a step's number, such as 12.")

        self.app.push_screen(Ask("Go to step"), go)
