"""The title line of a run."""

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.run import Run
from stillframe.cli.render.format import checks, duration, outcome
from stillframe.tui import looks
from stillframe.tui.widgets.bar import Part


def place(run: Run, step: int, last_read: int) -> tuple[Part, ...]:
    name = one_line(run.header.label, 24), looks.STRONG
    return name, f"  step {step:,} of {max(last_read, run.summary.steps or 0):,}" if step else ""


def badges(*, is_damaged: bool, is_public: bool, bounds: str) -> list[Part]:
    every = [
        (is_damaged, " DAMAGED ", f"reverse {looks.BAD}"),
        (is_public, " PUBLIC ", looks.HOLE),
        (bounds, f"[{bounds}]", looks.ODD),
    ]
    return [(words, style) for applies, words, style in every if applies]


def state(run: Run, badges: list[Part], is_following: bool) -> tuple[Part, ...]:
    summary = run.summary
    sign, style = looks.of_outcome(summary.passed)
    parts = [*badges, (f"{sign} {outcome(summary)}", style)]
    if summary.ending == "recording":
        parts[-1] = f"● recording, {'following' if is_following else 'G follows it'}", looks.ODD
    if not badges:
        more = summary.checks and f"{checks(summary)} checks", duration(summary.seconds)
        parts += [(words, looks.FAINT) for words in more if isinstance(words, str)]
    return tuple(part for each in parts for part in ("  ", each))
