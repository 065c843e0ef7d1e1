"""Checks that the agent did not send the same message twice in a row."""

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.run_context import Inference
from stillframe._core.evidence.audit.context.sent_messages import SentMessage
from stillframe._core.evidence.audit.results import quote


class RepeatedSendAuditor(Auditor):
    def start(self) -> None:
        self._previous: SentMessage | None = None

    def on_inference(self, inference: Inference) -> None:
        if not isinstance(inference, SentMessage):
            return
        previous, self._previous = self._previous, inference
        if previous and _is_repeat(previous, inference):
            step = previous.sent_by.step
            message = f"{quote(inference.text)} is sent again. It was sent at step {step}."
            self.fails(message, inference.sent_by)
        else:
            self.holds()


def _is_repeat(first: SentMessage, second: SentMessage) -> bool:
    return (first.text, first.field, first.recipient) == (
        second.text,
        second.field,
        second.recipient,
    )


CHECK = AuditCheck(
    name="sent", description="a send was not repeated", auditor=RepeatedSendAuditor, order=60
)
