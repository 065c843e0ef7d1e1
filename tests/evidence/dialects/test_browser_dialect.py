"""Finding browser dialects, what they tell the recorder and the replayer, and plug-ins."""

import subprocess
import sys
from pathlib import Path

import pytest

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.dialects import read_events
from stillframe._core.evidence.dialects.browser_dialect import (
    GROUP,
    browser_variables,
    build_error_reply,
    credential_fields,
    load_browser_dialects,
    version_probes,
)
from tests.evidence.dialects.traffic import Tape, http

EXAMPLE = Path(__file__).parents[3] / "examples/plugin/stillframe_example/browser_dialect.py"
PLUGIN = """
from stillframe import Check, Effect
from stillframe.plugins.browser_dialects import BrowserDialect, BrowserReader

class Reader(BrowserReader):
    def read_call(self, call):
        return {result}

    def speaks(self, command):
        return command.method.startswith("Toy:")

    def read_exchange(self, exchange):
        return {result}

PLUGIN = BrowserDialect(name="{name}", reader=Reader)
"""


@pytest.fixture
def install_reader(install_plugin):
    """Install a dialect that gives `result` for every call, and for every `Toy:` command."""
    return lambda result, name="toy": install_plugin(GROUP, PLUGIN.format(result=result, name=name))


@pytest.fixture
def kiosk(install_plugin):
    install_plugin(GROUP, EXAMPLE.read_text("utf-8") + "\nPLUGIN = KIOSK")


def toy_traffic():
    tape = Tape()
    tape.command(tape.open(), "Toy:Tap")
    tape.entries += http("/toy", "", "")
    return tape


def test_the_built_in_dialects_are_found_in_their_folder():
    names = [dialect.name for dialect in load_browser_dialects(plugins=False)]
    assert names == ["bidi", "cdp", "mcp", "webdriver"]
    assert browser_variables() == ["BIDI_URL", "CDP_URL", "MCP_URL", "WEBDRIVER_URL"]
    assert credential_fields() == {"headersText", "cookieLine"}


def test_finding_them_imports_no_reader():
    code = (
        "import sys, stillframe._core.evidence.dialects.browser_dialect as found\n"
        "found.browser_variables()\n"
        "print([name for name in sys.modules if name.endswith('.reader')])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize(
    ("path", "reply", "groups"),
    [
        ("/json/version", b'{"Browser": "Chrome/140.0"}', (b"Chrome/140.0",)),
        ("/session", b'{"browserName":"firefox","browserVersion":"143"}', (b"firefox", b"143")),
    ],
)
def test_a_dialect_knows_where_its_browser_names_itself(path, reply, groups):
    probes = [probe for probe in version_probes() if probe.paths.search(path)]
    assert {probe.version.search(reply).groups() for probe in probes} == {groups}


@pytest.mark.parametrize(
    ("method", "session", "is_jsonrpc", "fields"),
    [
        ("Page.navigate", None, False, {}),
        ("Page.navigate", "S", False, {"sessionId": "S"}),
        ("tools/call", None, True, {"jsonrpc": "2.0"}),
        ("session.new", None, False, {"type": "error", "error": "unknown error", "message": "no"}),
    ],
)
def test_an_error_reply_has_the_form_of_its_protocol(method, session, is_jsonrpc, fields):
    reply = build_error_reply(7, method, session, "no", is_jsonrpc=is_jsonrpc)
    assert reply == {"id": 7, "error": {"code": -32000, "message": "no"}} | fields


def test_the_example_reads_its_made_up_service(kiosk):
    page = {"text": "Hi", "fields": [{"id": "f1", "label": "PIN", "masked": True}]}
    entries = [
        *http("/kiosk/open", {"url": "http://a/"}, {}),
        *http("/kiosk/page", "", page, method="GET"),
        *http("/kiosk/enter", {"field": "f1", "text": "pw"}, {}),
        *http("/kiosk/enter", {"field": "f2", "text": "x"}, {"problem": "Gone"}, status=404),
        *http("/kiosk/open", {"url": "http://a/"}, "Bad gateway", status=502),
    ]
    navigated, snapshot, typed, failed, note = read_events(entries, plugins=True)
    assert (navigated.action, navigated.value) == ("navigate", "http://a/")
    assert (snapshot.text, snapshot.tap, snapshot.seconds) == ("Hi", "TAP", 2)
    assert (typed.value, typed.element.secret, typed.entries) == ("pw", True, (8, 11))
    assert (failed.element.id, failed.error) == ("f2", "Gone")
    assert note.by == "raw" and "raised" not in note.text
    assert "KIOSK_URL" in browser_variables()


def test_a_plugin_is_used_only_on_request(install_reader):
    install_reader('[Effect(action="tap")]')
    tape = toy_traffic()
    assert [event.action for event in tape.events(plugins=True)] == ["tap", "tap"]
    assert {event.kind for event in tape.events()} == {"note"}


def test_a_plugin_does_not_change_what_is_sealed(install_reader, stored):
    install_reader('[Effect(action="tap")]')
    run = stored(*toy_traffic().entries)
    assert {event.kind for event in run.events()} == {"effect"}
    assert {event.kind for event in run.built_in_events()} == {"note"}


def test_a_plugin_is_not_offered_what_a_built_in_reads(install_reader):
    install_reader('[Effect(action="tap")]')
    (effect,) = read_events(http("/json/new?http://a/", "", "{}", method="PUT"), plugins=True)
    assert effect.action == "open"


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("7", "TypeError: 'int' object is not iterable"),
        ("[Effect(action=5)]", "ValidationError: Expected `str`"),
        ('[Check(name="all", ok=True, by="script")]', "TypeError: expected a Snapshot"),
    ],
)
def test_a_plugin_that_fails_is_named(install_reader, monkeypatch, result, reason):
    monkeypatch.setenv("STILLFRAME_DIALECT_ERRORS", "note")
    install_reader(result)
    notes = toy_traffic().events(plugins=True)
    assert [f"The toy dialect raised {reason}" in note.text for note in notes] == [True, True]


def test_a_plugin_cannot_take_a_built_ins_name(install_reader):
    install_reader("None", name="cdp")
    with pytest.raises(BadInput, match="'cdp', and that name is taken"):
        read_events([], plugins=True)
    assert not list(read_events([]))


def test_variables_must_be_a_tuple(install_plugin):
    source = PLUGIN.format(result=None, name="toy").replace("=Reader", "=Reader, variables='URL'")
    install_plugin(GROUP, source)
    with pytest.raises(BadInput, match="variables of toy must be a tuple"):
        browser_variables()
