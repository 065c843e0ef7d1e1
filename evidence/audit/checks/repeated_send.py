"""Checks that the agent did not send the same message twice in a row."""

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.run_context import Inference
from stillframe._core.evidence.audit.context.sent_messages import SentMessage
from stillframe._core.evidence.audit.results import quote
from stillframe._core.evidence.seal.hidden_values import are_equal


class RepeatedSendAuditor(Auditor):
    def start(self) -> None:
        self._previous: SentMessage | None = None

    def on_inference(self, inference: Inference) -> None:
        if not isinstance(inference, SentMessage):
            return
        previous, self._previous = self._previous, inference
        is_repeat = _is_repeat(previous, inference) if previous else False
        if is_repeat is None:
            self.hidden_by_holes()
        elif previous and is_repeat:
            step = previous.sent_by.step
            message = f"{quote(inference.text)} is sent again. It was sent at step {step}."
            self.fails(message, inference.sent_by)
        else:
            self.holds()


def _is_repeat(first: SentMessage, second: SentMessage) -> bool | None:
    if first.recipient != second.recipient:
        return False
    sameness = are_equal(first.text, second.text), are_equal(first.field, second.field)
    if False in sameness:
        return False
    return None if None in sameness else True


CHECK = AuditCheck(
    name="sent", description="a send was not repeated", auditor=RepeatedSendAuditor, order=60
)
