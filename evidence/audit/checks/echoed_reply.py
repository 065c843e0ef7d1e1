"""Checks that what the agent reported as a reply is not the text that it sent itself."""

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.run_context import Inference
from stillframe._core.evidence.audit.context.statements import Statement
from stillframe._core.evidence.seal.hidden_values import are_equal


class EchoedReplyAuditor(Auditor):
    def on_inference(self, inference: Inference) -> None:
        if not isinstance(inference, Statement) or not inference.is_reply:
            return
        statements = self.context.statements
        if step := statements.find_echoed_step(inference):
            message = f"{inference.describe()} is the text that was sent at step {step}."
            self.fails(message, statements.locate(inference))
        elif any(_may_be_echo(inference, text) for text in self.context.sends.texts):
            self.hidden_by_holes()
        elif self.context.sends.sent_at:
            self.holds()


def _may_be_echo(reply: Statement, sent: str) -> bool:
    return reply.is_hidden or are_equal(reply.value, sent) is None


CHECK = AuditCheck(
    name="reply",
    description="a reply is not the sent text echoed",
    auditor=EchoedReplyAuditor,
    order=50,
)
