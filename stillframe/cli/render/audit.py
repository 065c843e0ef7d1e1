"""What `audit` prints."""

from collections.abc import Iterator, Sequence

from stillframe._core.evidence.audit import Finding
from stillframe._core.evidence.audit.figures import Group
from stillframe._core.evidence.audit.format import counted, figure_rows, number
from stillframe._core.evidence.audit.many_runs import Audit
from stillframe._core.evidence.audit.results import LINKS, QUESTIONS
from stillframe._core.evidence.base.text import count, one_line
from stillframe.cli.output import show, show_table

_MOST_SHOWN = 20


def as_text(name: str, audit: Audit, by: str | None) -> None:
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
        rows = [(it.step, it.by, one_line(it.effect, 80)) for it in audit.effects[:_MOST_SHOWN]]
        show_table([("STEP", "BY", "EFFECT"), *rows], indent="  ")
        _more(sum(audit.effects_by.values()), "effect")
    for key, question in QUESTIONS.items():
        show()
        show(f"{question} {audit.answers[key].capitalize()}.")
        _details(key, audit)
    show()
    failed = sum(audit.tallies[key].failed for key in QUESTIONS)
    show(f"{count(failed, 'finding')}." if failed else "No finding.")


def _details(question: str, audit: Audit) -> None:
    if question == "story" and audit.answers[question] != "cannot be checked":
        links = ((audit.tallies[key], link) for key, link in LINKS.items())
        show_table(((it.verdict, link, counted(it)) for it, link in links), indent="  ")
    elif question == "story":
        show("  The record does not hold enough of the pages, prompts and effects.")
    elif question == "numbers" and audit.claims:
        rows = ((it.verdict, it.claimed, it.shown, one_line(it.text, 200)) for it in audit.claims)
        show_table([("", "CLAIMED", "RECOMPUTED", ""), *rows], indent="  ")
    elif question == "numbers":
        show("  No figure is claimed. Give some with --claims FILE.")
    found = [it for it in audit.findings if it.question == question]
    _list(found, "FINDING ", "finding", audit.tallies[question].failed)
    remarks = [it for it in audit.remarks if it.question == question]
    _list(remarks, "", "remark", len(remarks))


def _list(items: Sequence[Finding], mark: str, noun: str, total: int) -> None:
    for item in items[:_MOST_SHOWN]:
        show(f"  {mark}{item.where and item.where + ': '}{one_line(item.message, 600)}")
    _more(total, noun)


def _more(total: int, noun: str) -> None:
    if total > _MOST_SHOWN:
        show(f"  And {count(total - _MOST_SHOWN, 'more ' + noun)}. --json lists more.")


def _name(group: Group) -> str:
    return "(none)" if group.name is None else one_line(group.name, 40)


def _group_rows(by: str, groups: Sequence[Group]) -> Iterator[Sequence[object]]:
    rows: list[Sequence[object]] = []
    for it in groups:
        rate, time, halves = it.rate, it.seconds, it.halves
        rows.append(
            (
                _name(it),
                it.run_count,
                rate and f"{rate.successes}/{rate.trials}",
                rate and f"{rate.low:.0%} to {rate.high:.0%}",
                halves and ", ".join(f"{half.passed}/{half.run_count}" for half in halves),
                time and f"{time.min:.1f}, {time.median:.1f}, {time.max:.1f}",
                it.totals.input_tokens,
                it.totals.output_tokens,
                it.battery and f"{it.battery.start:g}% to {it.battery.end:g}%",
            )
        )
    heads = [by.upper(), "RUNS", "PASSED", "95% INTERVAL", "HALVES", "MIN, MEDIAN, MAX S"]
    heads += ["TOKENS IN", "OUT", "BATTERY"]
    columns = zip(heads, *rows, strict=True)
    return zip(*(it for it in columns if any(cell is not None for cell in it[1:])), strict=True)


def _mean_rows(whole: Group, groups: Sequence[Group]) -> Iterator[Sequence[object]]:
    """A group a line, which stays readable however many there are."""
    if len(groups) == 1:
        yield from ((f"mean {path}", number(mean)) for path, mean in whole.means.items())
        return
    ends = [path.rpartition(".")[2] for path in whole.means]
    yield "MEAN OF", *(ends if len(set(ends)) == len(ends) else whole.means)
    for group in groups:
        means = (group.means.get(path) for path in whole.means)
        yield _name(group), *(None if mean is None else number(mean) for mean in means)
