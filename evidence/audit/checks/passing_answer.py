"""Checks that the answer of a run which passed is not empty, and does not give up."""

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.answer_text import find_giving_up, needs_no_answer
from stillframe._core.evidence.audit.results import quote
from stillframe._core.evidence.seal.hidden_values import has_hole

_NO_ANSWER = ("", "none", "null", "[]", "{}", '""')


class PassingAnswerAuditor(Auditor):
    def finish(self) -> None:
        summary, attempt = self.run.summary, self.context.attempt
        if not (summary.passed and summary.checks):
            return
        # Some tasks are impossible by design, and their script passes only a run that says so.
        is_expected = attempt.claims_success is False and summary.checks[0].by == "script"
        if attempt.answer is None or is_expected:
            self.not_checked()
        elif attempt.answer.strip().lower() in _NO_ANSWER:
            if needs_no_answer(attempt.task or ""):
                self.not_checked()
            else:
                self.fails("It passed, and its final answer is empty.", kind="no_answer")
        elif sentence := find_giving_up(attempt.answer):
            self.fails(f"It passed, and its final answer says {quote(sentence, 200)}")
        elif has_hole(attempt.answer):
            self.hidden_by_holes()
        else:
            self.holds()


CHECK = AuditCheck(
    name="gave_up",
    description="a pass has an answer that does not give up",
    auditor=PassingAnswerAuditor,
    order=81,
)
