"""An audit as test cases, for `--junit`. What was not checked is a case that is skipped."""

from collections.abc import Iterator, Sequence

from stillframe._core.evidence.audit.many_runs import Audit
from stillframe._core.evidence.audit.registry import all_checks
from stillframe._core.evidence.audit.results import QUESTIONS, Finding, question_of
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.exporters.junit import CaseOutcome, JUnitCase

_CLAIM_OUTCOMES: dict[str, CaseOutcome] = {"holds": "passed", "fails": "failure"}


def audit_cases(name: str, audit: Audit) -> Iterator[JUnitCase]:
    """A case for each question, each check of the story and each claim."""
    suite = f"audit {name}"
    for question, wording in QUESTIONS.items():
        coverage, failed = audit.coverage[question], audit.tallies[question].failed
        if audit.answers[question] == "fails":
            findings = [it for it in audit.findings if it.question == question]
            yield JUnitCase(suite, wording, "failure", _list_findings(findings, failed))
        elif audit.answers[question] == "holds":
            held = f"It holds for {count(coverage.held, coverage.unit)}."
            yield JUnitCase(suite, wording, "passed", held)
        else:
            yield JUnitCase(suite, wording, "skipped", "It cannot be checked.")
        for reason, times in coverage.unchecked.items():
            detail = f"Not checked: {count(times, coverage.unit)} with {reason}."
            yield JUnitCase(suite, f"{wording} With {reason}", "skipped", detail)
    yield from _check_cases(f"{suite}: checks", audit)
    for claim in audit.claims:
        outcome = _CLAIM_OUTCOMES.get(claim.verdict, "skipped")
        detail = f"Claimed {claim.claimed}, recomputed {claim.shown or 'nothing'}."
        yield JUnitCase(f"{suite}: claims", claim.text, outcome, detail)


def _check_cases(suite: str, audit: Audit) -> Iterator[JUnitCase]:
    for check in all_checks():
        if question_of(check.name) != "story":
            continue
        counts, name = audit.tallies[check.name], check.description
        if counts.failed:
            findings = [it for it in audit.findings if it.about == check.name]
            yield JUnitCase(suite, name, "failure", _list_findings(findings, counts.failed))
        elif counts.held:
            yield JUnitCase(suite, name, "passed", f"It held {count(counts.held, 'time')}.")
        else:
            yield JUnitCase(suite, name, "skipped", "The records give nothing to check.")
        if counts.unchecked and (counts.held or counts.failed):
            detail = f"Not checked {count(counts.unchecked, 'time')}."
            yield JUnitCase(suite, f"{name}, where the records do not tell", "skipped", detail)


def _list_findings(findings: Sequence[Finding], total: int) -> str:
    lines = [f"{it.where}: {it.message}" if it.where else it.message for it in findings]
    if total > len(lines):
        lines.append(f"And {total - len(lines):,} more.")
    return "\n".join(lines)
