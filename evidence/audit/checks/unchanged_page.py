"""Checks that the agent's actions changed the page."""

from itertools import groupby

from stillframe._core.evidence.audit.auditor import AuditCheck, Auditor
from stillframe._core.evidence.audit.context.actions import Page, TakenAction
from stillframe._core.evidence.audit.results import quote

# One or two prove little: a click may only move the focus, or the page may be slow.
_MIN_IN_A_ROW = 3
_VERBS_THAT_TEXT_SHOWS = ("click", "navigate", "select")


class UnchangedPageAuditor(Auditor):
    def finish(self) -> None:
        log = self.context.actions
        actions = log.actions
        pages_after = [*(action.page for action in actions[1:]), log.last_page]
        known = [
            (action, _changed(action, after))
            for action, after in zip(actions, pages_after, strict=False)
            if not action.only_looks
        ]
        stretches = (
            list(it) for changed, it in groupby(known, lambda it: it[1]) if changed is False
        )
        longest = max(stretches, key=len, default=[])
        if len(longest) >= _MIN_IN_A_ROW:
            first, _ = longest[0]
            message = f"{len(longest)} actions in a row, from {quote(first.text)}, leave the page"
            self.fails(f"{message} as it was.", first.event)
        elif any(
            action.page and action.page.has_holes and action.page == after
            for action, after in zip(actions, pages_after, strict=False)
            if not action.only_looks
        ):
            self.hidden_by_holes()
        elif not log.may_be_cut and any(changed is not None for _, changed in known):
            self.holds()
        elif known:
            (self.hidden_by_holes if self.context.screenshots.has_holes else self.not_checked)()


def _changed(action: TakenAction, after: Page | None) -> bool | None:
    before = action.page
    if not (before and after) or before.is_picture != after.is_picture:
        return None
    if before != after:
        return True
    if before.has_holes:
        return None
    return False if before.is_picture or action.verb in _VERBS_THAT_TEXT_SHOWS else None


CHECK = AuditCheck(
    name="no_change",
    description="the actions change the page",
    auditor=UnchangedPageAuditor,
    order=85,
)
