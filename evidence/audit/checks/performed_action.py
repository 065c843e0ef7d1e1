"""Checks that what was done to the page is the action that the model chose."""

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.choices import ModelChoice
from stillframe._core.evidence.audit.context.run_context import Inference
from stillframe._core.evidence.datamodel.describe import headline


class PerformedActionAuditor(Auditor):
    def on_inference(self, inference: Inference) -> None:
        # No effect can match an invented element, and the check `chosen` reports that.
        if not isinstance(inference, ModelChoice) or inference.is_invented:
            return
        action, other = inference.action, inference.performed_instead
        if inference.was_performed:
            self.holds()
        elif other:
            self.fails(f"The model chose {action}, and the effect is {headline(other)}.", other)
        else:
            (self.hidden_by_holes if inference.has_holes else self.not_checked)()


CHECK = AuditCheck(
    name="done",
    description="the effect is the one that the model chose",
    auditor=PerformedActionAuditor,
    order=30,
)
