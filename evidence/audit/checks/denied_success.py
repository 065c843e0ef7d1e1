"""Checks that a success which the agent claims is not denied by whoever judged the run."""

import re

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.answer_text import find_claim_of_success
from stillframe._core.evidence.audit.results import quote
from stillframe._core.evidence.datamodel.describe import CHECKED_BY

# A pattern in the agent's output, or a harness's error, is nobody's judgement of the run.
_JUDGES = ("judge", "person", "script", "unknown")
_OVERALL_CHECK = re.compile(r"(?i)(?:task[_ ]?|is[_ ]?)?(?:success|done|passed|completed?)")


class DeniedSuccessAuditor(Auditor):
    def finish(self) -> None:
        verdicts = [it for it in self.run.summary.checks if it.by in _JUDGES]
        denial = next((check for check in verdicts if not check.ok), None)
        claim = self._find_claim(reads_answer=denial is not None) if verdicts else None
        if claim and denial:
            by = CHECKED_BY[denial.by]
            self.fails(f"The agent {claim}, and the verdict {denial.name} is a fail ({by}).")
        elif claim:
            self.holds()

    def _find_claim(self, reads_answer: bool) -> str | None:
        attempt = self.context.attempt
        claims = [
            check.ok
            for check in self.run.summary.checks
            if check.by == "agent" and _OVERALL_CHECK.fullmatch(check.name)
        ]
        if attempt.claims_success is not None:
            claims.append(attempt.claims_success)
        if claims:
            return "claims success" if all(claims) else None
        sentence = reads_answer and find_claim_of_success(attempt.answer or "")
        return f"says {quote(sentence)}" if sentence else None


CHECK = AuditCheck(
    name="denied",
    description="a claimed success is not denied by the verdict",
    auditor=DeniedSuccessAuditor,
    order=80,
)
