"""Checks that the element which the model chose is one that the prompt offered."""

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.choices import (
    TARGETED_VERBS,
    ModelChoice,
    effect_verb,
    targets_element,
)
from stillframe._core.evidence.audit.context.run_context import Inference
from stillframe._core.evidence.audit.results import quote
from stillframe._core.evidence.datamodel.describe import headline


class ChosenElementAuditor(Auditor):
    def on_inference(self, inference: Inference) -> None:
        if not isinstance(inference, ModelChoice) or not targets_element(inference.action):
            return
        if inference.was_offered:
            self.holds()
        elif inference.was_offered is None:
            (self.hidden_by_holes if inference.has_holes else self.not_checked)()
        else:
            self._report_not_offered(inference)

    def _report_not_offered(self, choice: ModelChoice) -> None:
        """A wrong choice is a finding only if the harness went on to act on an element."""
        chosen = choice.action.element or quote(choice.action.target or "")
        message = f"The model chose {chosen}, which the prompt does not offer"
        for effect in choice.effects:
            if effect_verb(effect) in TARGETED_VERBS and not effect.error:
                self.fails(f"{message}, and {headline(effect)} followed.", choice.response)
                return
        self.remark(f"{message}. Nothing was done with it.", choice.response)


CHECK = AuditCheck(
    name="chosen", description="the model chose one of them", auditor=ChosenElementAuditor, order=20
)
