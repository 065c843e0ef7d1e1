"""Prints the result of `audit` as text."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from stillframe._core.evidence.audit.claims import Claim
from stillframe._core.evidence.audit.figures import GroupFigures
from stillframe._core.evidence.audit.format import (
    figure_rows,
    format_answer,
    format_counts,
    format_number,
    rate_rows,
)
from stillframe._core.evidence.audit.many_runs import Audit
from stillframe._core.evidence.audit.one_run import ONLY_SCREENSHOTS
from stillframe._core.evidence.audit.registry import all_checks, plugin_checks
from stillframe._core.evidence.audit.results import QUESTIONS, UNREAD_VERDICTS, Finding, question_of
from stillframe._core.evidence.audit.second_opinion import SecondOpinion
from stillframe._core.evidence.audit.stated_figures import is_stated_token_count
from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.output import show, show_table

_MAX_SHOWN = 20
_MAX_SHOWN_OF_A_KIND = 5
_WIDTH = 100

Table = Sequence[Sequence[object]]


def show_audit(name: str, audit: Audit, by: str | None) -> None:
    """First a summary that can be pasted, and then the details."""
    _show_summary(name, audit)
    for question, wording in QUESTIONS.items():
        if lines := list(_detail_lines(question, audit)):
            show(f"\n{wording} {audit.answers[question].capitalize()}.")
            for line in lines:
                show_table([[line]] if isinstance(line, str) else line, indent="  ")
    if audit.second_opinion:
        _show_second_opinion(audit.second_opinion)
    _show_figures(audit, by)


def _show_summary(name: str, audit: Audit) -> None:
    show(f"{name}: {count(audit.run_count, 'run')}")
    show_table(rate_rows(audit), indent="  ")
    for claim in audit.claims:
        if claim.place == "--claim":
            show(
                textwrap.fill(
                    _describe_rate_claim(claim),
                    _WIDTH,
                    initial_indent="  ",
                    subsequent_indent="    ",
                )
            )
    if audit.folders:
        show("\nThose runs are from several folders or tables. Audit one for its own findings.")
        show_table(_group_rows("folder", audit.folders), indent="  ")
    failed = sum(group.count for group in audit.summary)
    show(f"\n{count(failed, 'finding')}." if failed else "\nNo finding.")
    show_table(((f"{it.count:>5,}", it.description) for it in audit.summary), indent="  ")
    show()
    for question, wording in QUESTIONS.items():
        answer = f"{wording} {format_answer(question, audit)}"
        show(textwrap.fill(answer, _WIDTH, subsequent_indent="  "))


def _describe_rate_claim(claim: Claim) -> str:
    if claim.verdict == "cannot be checked":
        return f"The claim {claim.claimed} cannot be checked: no run has a verdict."
    if claim.verdict == "holds":
        return f"The claim {claim.claimed} follows from the log's verdicts: {claim.shown}."
    shown = f"the log gives {claim.shown}"
    return f"The claim {claim.claimed} does not follow: {shown}. {claim.explanation}"


def _show_figures(audit: Audit, by: str | None) -> None:
    if figures := list(figure_rows(audit)):
        show("\nOther figures")
        show_table(figures, indent="  ")
    groups = audit.groups or [audit.figures]
    if by:
        show()
        show_table(_group_rows(by, groups), indent="  ")
    if audit.figures.means:
        show()
        show_table(_mean_rows(audit.figures, groups), indent="  ")
    if audit.effects:
        show()
        effects = audit.effects[:_MAX_SHOWN]
        rows = [(effect.step, effect.by, one_line(effect.effect, 80)) for effect in effects]
        show_table([("STEP", "BY", "EFFECT"), *rows], indent="  ")
        if (omitted := sum(audit.effects_by.values()) - len(effects)) > 0:
            show(f"  And {count(omitted, 'more effect')}. --json lists more.")


def _detail_lines(question: str, audit: Audit) -> Iterator[str | Table]:
    if question == "story":
        yield from _story_lines(audit)
    elif question == "numbers":
        yield from _claim_lines(audit)
    groups = [group for group in audit.summary if question_of(group.about) == question]
    limit = _MAX_SHOWN if audit.run_count <= 1 or len(audit.summary) == 1 else _MAX_SHOWN_OF_A_KIND
    for group in groups:
        findings = [it for it in audit.findings if (it.about, it.kind) == (group.about, group.kind)]
        yield from (f"FINDING {_describe(finding)}" for finding in findings[:limit])
        if group.count > limit:
            yield f"And {group.count - limit:,} more of this kind. --json lists more."
    remarks = [it for it in audit.remarks if it.question == question and it.kind != UNREAD_VERDICTS]
    yield from map(_describe, remarks[:_MAX_SHOWN])
    if len(remarks) > _MAX_SHOWN:
        yield f"And {count(len(remarks) - _MAX_SHOWN, 'more remark')}. --json lists more."


def _story_lines(audit: Audit) -> Iterator[str | Table]:
    plugins = {check.name for check in plugin_checks()}
    rows = []
    for check in all_checks():
        counts = audit.tallies[check.name]
        # A plug-in's check is listed even if it was never made, to show that it is installed.
        if question_of(check.name) == "story" and (format_counts(counts) or check.name in plugins):
            rows.append((counts.verdict, check.description, format_counts(counts)))
    if rows:
        yield rows
    if ONLY_SCREENSHOTS in audit.coverage["story"].unchecked:
        yield "Add --ocr to look for the answers' facts in screenshots, at a few seconds each."


def _claim_lines(audit: Audit) -> Iterator[str | Table]:
    shown = [it for it in audit.claims if not is_stated_token_count(it)]
    tokens = [it for it in audit.claims if is_stated_token_count(it)]
    if not shown:
        what = "pass rate" if tokens else "figure"
        yield f"No {what} is claimed. Give one with --claim 90.5%, or others with --claims FILE."
    shown += sorted(tokens, key=lambda it: it.verdict == "holds")[:_MAX_SHOWN_OF_A_KIND]
    if rows := [(it.verdict, it.claimed, it.shown, one_line(it.text, 200)) for it in shown]:
        yield [("", "CLAIMED", "RECOMPUTED", ""), *rows]
    if omitted := len(audit.claims) - len(shown):
        yield f"And {count(omitted, 'more token count')}. --json lists all."
    for claim in audit.claims:
        runs = claim.left_out or claim.left_out_from
        which = "Left out" if claim.left_out else "Candidates to leave out"
        more = (
            f", and {len(runs) - _MAX_SHOWN_OF_A_KIND:,} more in --json"
            if runs[_MAX_SHOWN_OF_A_KIND:]
            else ""
        )
        if runs:
            yield f"{which} for {claim.claimed}: {', '.join(runs[:_MAX_SHOWN_OF_A_KIND])}{more}."


def _describe(finding: Finding) -> str:
    where = f"{finding.where}: " if finding.where else ""
    return f"{where}{one_line(finding.message, 600)}"


def _show_second_opinion(opinion: SecondOpinion) -> None:
    said = Counter(run.opinion for run in opinion.runs)
    show(f"\nSecond opinion of {opinion.model}. It is model-labelled, and in none of the figures.")
    counts = f"{said['pass']:,} pass, {said['fail']:,} fail, {opinion.unsure:,} unsure"
    rows = [("says", f"{counts}, {opinion.errors:,} with no answer")]
    decided = [
        it for it in opinion.runs if it.opinion in ("pass", "fail") and it.passed is not None
    ]
    if decided:
        always_pass = sum(run.passed is True for run in decided)
        agreement = f"{opinion.agrees:,} of {len(decided):,}"
        rows.append(("agrees with the log", f"{agreement} (always saying pass: {always_pass:,})"))
    show_table([*rows, ("stored as", opinion.stored_as)], indent="  ")
    others = [
        it
        for it in opinion.runs
        if it.opinion != {True: "pass", False: "fail"}.get(bool(it.passed)) or it.passed is None
    ]
    for run in others[:_MAX_SHOWN]:
        log = {True: "passed", False: "failed", None: "unjudged"}[run.passed]
        steps = f" from steps {', '.join(map(str, run.steps))}" if run.steps else ""
        verdict = f"{run.opinion}{steps}: {run.reason}" if run.opinion else run.error
        show(f"  {run.run} ({log}): {one_line(verdict or '', 300)}")
    if len(others) > _MAX_SHOWN:
        show(f"  And {len(others) - _MAX_SHOWN:,} more. --json lists all.")


def _group_name(group: GroupFigures) -> str:
    return "(none)" if group.name is None else one_line(group.name, 40)


def _group_rows(by: str, groups: Sequence[GroupFigures]) -> Iterator[Sequence[object]]:
    """A row for each group, without the columns that are empty in all of them."""
    headings = [
        by.upper(),
        "RUNS",
        "PASSED",
        "UNJUDGED",
        "95% INTERVAL",
        "HALVES",
        "MIN, MEDIAN, MAX S",
    ]
    headings += ["TOKENS IN", "OUT", "BATTERY"]
    columns = zip(headings, *map(_group_row, groups), strict=True)
    filled = [column for column in columns if any(cell is not None for cell in column[1:])]
    return zip(*filled, strict=True)


def _group_row(group: GroupFigures) -> Sequence[object]:
    rate, time, halves, battery = group.rate, group.seconds, group.halves, group.battery
    return (
        _group_name(group),
        group.run_count,
        rate and f"{rate.successes}/{rate.trials}",
        group.unjudged or None,
        rate and f"{rate.low:.0%} to {rate.high:.0%}",
        rate
        and time
        and halves
        and ", ".join(f"{half.passed}/{half.run_count}" for half in halves),
        time and f"{time.min:.1f}, {time.median:.1f}, {time.max:.1f}",
        group.totals.input_tokens,
        group.totals.output_tokens,
        battery and f"{battery.start:g}% to {battery.end:g}%",
    )


def _mean_rows(overall: GroupFigures, groups: Sequence[GroupFigures]) -> Iterator[Sequence[object]]:
    """The mean of each numeric field. Groups are rows, which stays readable with many of them."""
    if len(groups) == 1:
        yield from ((f"mean {path}", format_number(mean)) for path, mean in overall.means.items())
        return
    short_names = [path.rpartition(".")[2] for path in overall.means]
    are_distinct = len(set(short_names)) == len(short_names)
    yield "MEAN OF", *(short_names if are_distinct else overall.means)
    for group in groups:
        means = (group.means.get(path) for path in overall.means)
        yield _group_name(group), *(None if mean is None else format_number(mean) for mean in means)
