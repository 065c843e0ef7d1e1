"""Two runs, or a run and its retests, step by step."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import BindingType

from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.run import Run
from stillframe.cli.render.format import outcome
from stillframe.tui import looks
from stillframe.tui.background import Job
from stillframe.tui.comparison import Compared, Said, compare, is_retest
from stillframe.tui.document import Document
from stillframe.tui.progress_run import Watched
from stillframe.tui.screens.frame import key
from stillframe.tui.screens.listing import Listing
from stillframe.tui.widgets.bar import Part
from stillframe.tui.widgets.table import Column

_SIGNS = {True: ("= ", ""), False: ("≠ ", looks.ODD), None: ("  ", looks.FAINT)}


class CompareScreen(Listing):
    """Gives the number of the step to go to, if one is chosen."""

    BINDINGS: ClassVar[list[BindingType]] = [
        key("x", "next", "Next step at which they disagree", "Next ≠"),
        key("l", "leave", "Go to this step of the first run (also Enter)", "This run", "⏎"),
        key("o", "other", "Open this step of the run that disagrees", "The other"),
    ]

    def __init__(self, run: Run, others: Sequence[Run]) -> None:
        super().__init__()
        self._runs, self._rows = [run, *others], list[Compared]()
        self._are_retests = is_retest(others[0], run)
        # A retest's name begins with that of its run, which would fill a narrow column.
        names = (other.header.label.removeprefix(f"{run.header.label}@") for other in others)
        self.COLUMNS = [
            Column("Step", 5, right=True),
            Column(run.header.label, least=80),
            *(Column(f"  {name}") for name in names),
            *([] if self._are_retests else [Column("Also differs", 12, optional=True)]),
        ]

    def on_mount(self) -> None:
        self._draw_head("")
        self.work("Comparing", self._compare, self._compared)

    def _compare(self, job: Job) -> None:
        for row in compare(Watched(self._runs[0], job.tell), self._runs[1:]):
            self._rows.append(row)
            if len(self._rows) % 100 == 1:
                job.send(self.show_rows, len(self._rows))

    def _compared(self, _: None) -> None:
        parted = [index for index, row in enumerate(self._rows) if row.disagrees]
        self.table.empty = "There is no step to compare."
        self.show_rows(len(self._rows), parted[0] if parted and not self.table.cursor else None)
        steps = count(len(self._rows), "step")
        self._draw_head(f"≠ at {len(parted):,} of {steps}" if parted else f"no ≠ in {steps}")
        if not self._are_retests:
            self.say(";  ".join(f"{r.header.label}: {outcome(r.summary)}" for r in self._runs))

    def _draw_head(self, result: str) -> None:
        first, *others = (run.header.label for run in self._runs)
        other = f"its {count(len(others), 'retest')}" if self._are_retests else others[0]
        self.head.show((first, looks.STRONG), " beside ", (other, looks.STRONG), right=(result,))

    def row(self, index: int) -> list[Part]:
        row = self._rows[index]
        cells = [f"{row.step:,}", row.said[0].words, *map(_marked, row.said[1:])]
        also = ", ".join(aspect for aspect in row.aspects if aspect != "decision")
        return cells if self._are_retests else [*cells, (also, looks.FAINT)]

    def describe(self, index: int) -> None:
        row, document = self._rows[index], Document()
        for run, said in zip(self._runs, row.said, strict=True):
            sign, style = _SIGNS[said.agrees]
            document.add(sign, style).add(f"{run.header.label}  ", looks.LABEL).line(said.words)
        for aspect, lines in row.aspects.items():
            document.line().line(f"The {aspect} differs", looks.STRONG).line("\n".join(lines))
        self.detail.show(document, "Step", f"{row.step:,}")

    def action_next(self) -> None:
        here, total = self.table.cursor, self.table.count
        onward = ((here + by) % total for by in range(1, total + 1))
        if (found := next((i for i in onward if self._rows[i].disagrees), None)) is not None:
            self.table.move_to(found)

    def on_table_chosen(self) -> None:
        self.action_leave()

    def action_leave(self) -> None:
        if self.table.count:
            self.dismiss(self._rows[self.table.cursor].step)

    def action_other(self) -> None:
        from stillframe.tui.screens.steps import StepsScreen

        if self.table.count:
            row = self._rows[self.table.cursor]
            which = next((n for n, said in enumerate(row.said) if said.agrees is False), 1)
            self.app.push_screen(StepsScreen(self._runs[which], row.step))


def _marked(said: Said) -> Part:
    sign, style = _SIGNS[said.agrees]
    return sign + said.words, style
