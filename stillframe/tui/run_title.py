"""The two ends of the title bar above a run's steps."""

from collections.abc import Sequence

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.run import Summary
from stillframe.display import format_checks, format_duration, format_outcome
from stillframe.tui import styles
from stillframe.tui.publish_state import PublishState
from stillframe.tui.step_cursor import StepCursor
from stillframe.tui.styles import StyledText, TextPart


def format_position(cursor: StepCursor) -> list[TextPart]:
    """The left end: the run's name and the current step."""
    run = cursor.steps.run
    parts: list[TextPart] = [(one_line(run.header.label, 24), styles.STRONG)]
    if cursor.number:
        last = max(cursor.steps.summaries[-1].number, run.summary.steps or 0)
        parts.append(f"  step {cursor.number:,} of {last:,}")
    return parts


def list_badges(
    cursor: StepCursor, state: PublishState | None, is_public: bool
) -> list[StyledText]:
    badges = []
    if cursor.current and cursor.current.is_damaged:
        badges.append((" DAMAGED ", styles.ALARM))
    if is_public:
        badges.append((" PUBLIC ", styles.HOLE))
    if state and state.describe_slice():
        badges.append((f"[{state.describe_slice()}]", styles.NOTICE))
    return badges


def format_status(cursor: StepCursor, badges: Sequence[StyledText]) -> list[TextPart]:
    """The right end: the badges and the outcome. With no badge there is room for figures too."""
    summary = cursor.steps.run.summary
    items = [*badges, _format_outcome(summary, cursor.is_following)]
    if not badges:
        if summary.checks:
            items.append((f"{format_checks(summary)} checks", styles.FAINT))
        if elapsed := format_duration(summary.seconds):
            items.append((elapsed, styles.FAINT))
    parts: list[TextPart] = []
    for item in items:
        parts += ["  ", item]
    return parts


def _format_outcome(summary: Summary, is_following: bool) -> StyledText:
    if summary.ending == "recording":
        return f"● recording, {'following' if is_following else 'G follows it'}", styles.NOTICE
    sign, style = styles.OUTCOME_SIGNS[summary.passed]
    return f"{sign} {format_outcome(summary)}", style
