"""Checks are found by folder and by entry point."""

import sys
from pathlib import Path

import pytest

from stillframe import StillframeError, audit
from stillframe._core.evidence.audit import checks, registry
from stillframe._core.evidence.datamodel.events import Effect, to_entry

EXAMPLE = Path(__file__).parents[3] / "examples/plugin/stillframe_example/audit_check.py"
BUILT_IN = ["whole", "offered", "chosen", "done", "reported", "reply", "sent", "visible"]
BUILT_IN += ["denied", "gave_up", "no_action", "answer_key", "loop", "no_change"]


def plugin(finish, name="mine"):
    return f"""
import sys
from stillframe.plugins.audit_checks import AuditCheck, Auditor
class Mine(Auditor):
    def finish(self):
        self.holds()
        {finish}
PLUGIN = AuditCheck(name={name!r}, description="all is well", auditor=Mine)
"""


@pytest.fixture
def visit(stored):
    return lambda url: stored(to_entry(Effect(action="navigate", value=url)), name="a")


def test_a_new_file_in_the_folder_is_a_new_check(visit, store, tmp_path, monkeypatch):
    assert [check.name for check in registry.built_in_checks()] == BUILT_IN
    (tmp_path / "extra.py").write_text(plugin("pass"))
    monkeypatch.setattr(checks, "__path__", [*checks.__path__, str(tmp_path)])
    monkeypatch.setattr(registry, "built_in_checks", registry.built_in_checks.__wrapped__)
    visit("https://shop.test/")
    assert audit("a", store=store).tallies["mine"].verdict == "holds"
    del sys.modules[f"{checks.__name__}.extra"]


@pytest.mark.parametrize(
    ("url", "verdict", "counts"),
    [
        ("https://shop.test/", "holds", [1, 0, 0]),
        ("http://shop.test/", "fails", [0, 1, 0]),
        ("", "cannot be checked", [0, 0, 1]),
    ],
)
def test_a_plugins_verdict_shows_everywhere(
    visit, cli, store, install_plugin, url, verdict, counts
):
    install_plugin("audit_checks", EXAMPLE.read_text() + "PLUGIN = CHECK")
    visit(url)
    code = 1 if verdict == "fails" else 0
    text = cli("audit", "a", code=code).stdout
    [row] = [line for line in text.splitlines() if "opened over HTTPS" in line]
    assert row.strip().startswith(verdict)
    assert ("FINDING a, step 1: The agent opened" in text) == bool(code)
    printed = cli.json("audit", "a", code=code)
    assert list(printed["tallies"]["https"].values()) == counts
    assert list(printed["tallies"])[-2:] == [BUILT_IN[-1], "https"]
    result = audit("a", store=store)
    assert (result.ok, result.answers["story"]) == (not code, verdict)
    assert [finding.about for finding in result.findings] == (["https"] if code else [])


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (plugin("1 / 0"), "'mine' broke on a: ZeroDivisionError"),
        (plugin("sys.exit(0)"), "'mine' broke on a: SystemExit"),
        (plugin("return False"), "it returned bool"),
        (plugin("yield 'wrong'"), "it returned generator"),
        (plugin("self.fails(None)"), "a message must be a str"),
        (plugin("pass", name="visible"), "'visible', which is taken"),
        (plugin("pass", name="numbers"), "'numbers', which is taken"),
        (plugin("pass", name="two words"), "must be one word"),
    ],
)
def test_a_broken_check_never_holds(visit, store, install_plugin, source, complaint):
    install_plugin("audit_checks", source)
    visit("https://shop.test/")
    with pytest.raises(StillframeError, match=complaint) as error:
        audit("a", store=store)
    assert error.value.exit_code == 2


def test_a_plugin_changes_neither_a_bundle_nor_verify(visit, cli, install_plugin):
    visit("https://shop.test/")
    before = cli.json("publish", "a", "--html", "--out", "before")
    verified = cli("verify", "before").stdout
    install_plugin("audit_checks", plugin("self.fails('No.')"))
    assert cli.json("publish", "a", "--html", "--out", "after")["sums"] == before["sums"]
    assert cli("verify", "before").stdout == verified
    cli("audit", "before", code=1)
