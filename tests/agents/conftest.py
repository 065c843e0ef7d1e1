"""With STILLFRAME_TABLE=FILE, writes the results of test_agents.py into that Markdown file."""

import os
import re
from pathlib import Path

from tests.agents.catalogue import AGENTS

HEADER = "| agent | versions | how it starts its browser | steps | named effects | replays |\n"


def pytest_terminal_summary(terminalreporter):
    if not (path := os.environ.get("STILLFRAME_TABLE")):
        return
    results = {}
    for outcome in ("passed", "failed", "error"):
        for report in terminalreporter.stats.get(outcome, []):
            result = dict(getattr(report, "user_properties", []), outcome=outcome)
            results[result.get("agent")] = result
    rows = [_row(agent, results.get(agent.name, {})) for agent in AGENTS]
    _write_table(Path(path), HEADER + "|---" * 6 + "|\n" + "".join(rows))


def _row(agent, result):
    versions = ", ".join(map(" ".join, result.get("versions", {}).items()))
    if result.get("outcome") == "passed":
        named = f"{result['named']} of {result['effects']}" if agent.browser else ""
        figures = [str(result["steps"]), named, f"{result['replays']} of {result['replays']}"]
    else:
        figures = ["", "", "failed" if result else "not run"]
    return f"| {' | '.join([agent.name, versions, agent.browser or 'it has none', *figures])} |\n"


def _write_table(page, table):
    """Replace the page's table, or add one at its end."""
    text = page.read_text(encoding="utf-8") if page.exists() else ""
    text, replaced = re.subn(re.escape(HEADER) + r"(\|.*\n)*", lambda _: table, text)
    page.write_text(text if replaced else f"{text}\n{table}", encoding="utf-8")
