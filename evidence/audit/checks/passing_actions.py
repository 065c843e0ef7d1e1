"""Checks that a run which passed did something."""

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.datamodel.events import Event, Prompt, Response


class PassingActionsAuditor(Auditor):
    def start(self) -> None:
        self._was_offered_tools = False
        self._has_called_tool = False

    def on_event(self, event: Event) -> None:
        if type(event) is Prompt:
            self._was_offered_tools |= bool(event.tools)
        elif type(event) is Response:
            self._has_called_tool |= bool(event.tool_calls)

    def finish(self) -> None:
        summary, context = self.run.summary, self.context
        if not (summary.passed and summary.checks):
            return
        lists_actions = context.attempt.lists_actions
        if context.actions.actions or (self._has_called_tool and not lists_actions):
            self.holds()
        elif (lists_actions or self._was_offered_tools) and not context.pages.has_gaps:
            self.fails("It passed, and its log has no action.")
        else:
            self.not_checked()


CHECK = AuditCheck(
    name="no_action", description="a pass has an action", auditor=PassingActionsAuditor, order=82
)
