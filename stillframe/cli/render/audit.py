"""Prints the result of `audit` as text."""

from collections.abc import Iterator, Sequence

from stillframe._core.evidence.audit.auditor import AuditCheck
from stillframe._core.evidence.audit.figures import GroupFigures
from stillframe._core.evidence.audit.format import figure_rows, format_counts, format_number
from stillframe._core.evidence.audit.many_runs import Audit
from stillframe._core.evidence.audit.registry import all_checks, plugin_checks
from stillframe._core.evidence.audit.results import QUESTIONS, Finding, question_of
from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.output import show, show_table

_MAX_SHOWN = 20


def show_audit(name: str, audit: Audit, by: str | None) -> None:
    show(f"{name}: {count(audit.run_count, 'run')}")
    show_table(figure_rows(audit), indent="  ")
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
        _show_omitted(sum(audit.effects_by.values()), "effect")
    for question, wording in QUESTIONS.items():
        show()
        show(f"{wording} {audit.answers[question].capitalize()}.")
        _show_details(question, audit)
    show()
    failed = sum(audit.tallies[question].failed for question in QUESTIONS)
    show(f"{count(failed, 'finding')}." if failed else "No finding.")


def _show_details(question: str, audit: Audit) -> None:
    if question == "story" and audit.answers[question] != "cannot be checked":
        _show_story_checks(all_checks(), audit)
    elif question == "story":
        show("  The record does not hold enough of the pages, prompts and effects.")
        _show_story_checks(plugin_checks(), audit)  # They may have lacked something else.
    elif question == "numbers" and audit.claims:
        rows = [
            (claim.verdict, claim.claimed, claim.shown, one_line(claim.text, 200))
            for claim in audit.claims
        ]
        show_table([("", "CLAIMED", "RECOMPUTED", ""), *rows], indent="  ")
    elif question == "numbers":
        show("  No figure is claimed. Give some with --claims FILE.")
    findings = [finding for finding in audit.findings if finding.question == question]
    _show_findings(findings, prefix="FINDING ")
    _show_omitted(audit.tallies[question].failed, "finding")
    remarks = [remark for remark in audit.remarks if remark.question == question]
    _show_findings(remarks, prefix="")
    _show_omitted(len(remarks), "remark")


def _show_story_checks(checks: Sequence[AuditCheck], audit: Audit) -> None:
    rows = []
    for check in checks:
        if question_of(check.name) == "story":
            counts = audit.tallies[check.name]
            rows.append((counts.verdict, check.description, format_counts(counts)))
    if rows:
        show_table(rows, indent="  ")


def _show_findings(findings: Sequence[Finding], prefix: str) -> None:
    for finding in findings[:_MAX_SHOWN]:
        where = f"{finding.where}: " if finding.where else ""
        show(f"  {prefix}{where}{one_line(finding.message, 600)}")


def _show_omitted(total: int, noun: str) -> None:
    if total > _MAX_SHOWN:
        show(f"  And {count(total - _MAX_SHOWN, 'more ' + noun)}. --json lists more.")


def _group_name(group: GroupFigures) -> str:
    return "(none)" if group.name is None else one_line(group.name, 40)


def _group_rows(by: str, groups: Sequence[GroupFigures]) -> Iterator[Sequence[object]]:
    """A row for each group, without the columns that are empty in all of them."""
    headings = [by.upper(), "RUNS", "PASSED", "95% INTERVAL", "HALVES", "MIN, MEDIAN, MAX S"]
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
        rate and f"{rate.low:.0%} to {rate.high:.0%}",
        halves and ", ".join(f"{half.passed}/{half.run_count}" for half in halves),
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
