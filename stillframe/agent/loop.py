"""The agent: for each goal see, choose, act and check. Then report."""

from collections.abc import Generator

import stillframe
from stillframe.agent import acting, cdp, checking, choosing, seeing
from stillframe.agent.errors import AgentError
from stillframe.agent.net import require_url
from stillframe.agent.task import parse


def run(
    task: str, *, model: str, browser: str, start: str | None = None, key: str | None = None
) -> Generator[str, None, None]:
    """Do the task, yielding a line for each click and each fact. Raises AgentError if it cannot."""
    goals, facts = parse(task)
    require_url(model, "--model", "http", "https")
    require_url(browser, "--browser", "http", "https", "ws", "wss")
    if start is not None:
        require_url(start, "--start", "http", "https", "file")
    with cdp.connected(browser) as connection:
        start = start or acting.open_page(connection)
        try:
            with acting.own_tab(connection) as tab:
                tab.load(start)
                page = _look(tab)
                for goal in goals:
                    if checking.is_at(page, goal):
                        yield f'already at "{page.heading}"'
                        continue
                    if not (candidates := seeing.candidates(page, goal)):
                        raise AgentError(f'The page "{page.heading}" has nothing to click.')
                    chosen = choosing.choose(model, key, goal, candidates)
                    tab.click(chosen.node)
                    yield f"clicked {chosen}"
                    before, page = page, _look(tab)
                    checking.confirm(goal, chosen, before, page)
                for fact in facts:
                    yield f"{fact}: {checking.read(page, fact)}"
        except AgentError as error:
            stillframe.note(str(error))
            stillframe.check("done", False)
            raise
    stillframe.check("done", True)


def _look(tab: acting.Tab) -> seeing.Page:
    return seeing.see(tab.call("Accessibility.getFullAXTree")["nodes"])
