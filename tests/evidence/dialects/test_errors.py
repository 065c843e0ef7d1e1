"""A fault in a dialect is reported. Traffic that is only unknown or malformed is not a fault."""

import logging

import pytest

import stillframe
from stillframe._core.evidence.datamodel.entries import Stated
from stillframe._core.evidence.dialects import read_events
from tests.evidence.dialects.test_mcp import request
from tests.evidence.dialects.traffic import Tape, http

ERRORS = "STILLFRAME_DIALECT_ERRORS"
CHAT = "/v1/chat/completions"


@pytest.fixture
def tape():
    """A command that the CDP dialect cannot read, since it has no `url`."""
    tape = Tape()
    tape.command(tape.open(), "Page.navigate", {"address": "http://a/"})
    return tape


def test_the_note_names_the_dialect_and_its_exception(tape, monkeypatch, caplog):
    monkeypatch.delenv(ERRORS)
    with caplog.at_level(logging.DEBUG, "stillframe"):
        (note,) = tape.events(plugins=True)
    assert note.text.splitlines() == [
        "Page.navigate could not be read",
        "The cdp dialect raised KeyError: 'url'",
        '{"address": "http://a/"}',
        "{}",
    ]
    assert "Traceback" in caplog.text and "http://a/" not in caplog.text


def test_the_exception_is_raised_on_request(tape):
    with pytest.raises(KeyError, match="url"):
        tape.events()


def test_events_for_sealing_do_not_hold_the_exceptions_message(tape, monkeypatch):
    monkeypatch.setenv(ERRORS, "note")
    (note,) = tape.events()
    assert note.text.splitlines()[1] == "The cdp dialect raised KeyError"


def test_a_published_note_names_the_exception_without_its_message(
    tape, monkeypatch, stored, store, tmp_path
):
    monkeypatch.setenv(ERRORS, "note")
    stored(*tape.entries, name="faulty")
    stillframe.publish("faulty", out=tmp_path / "bundle", store=store)
    text = "".join(path.read_text("utf-8") for path in (tmp_path / "bundle").rglob("*.jsonl"))
    assert "The cdp dialect raised KeyError" in text and "KeyError:" not in text
    assert stillframe.verify(tmp_path / "bundle").ok


def test_a_model_dialects_exception_is_in_the_note_too(monkeypatch):
    monkeypatch.setenv(ERRORS, "note")
    (note,) = read_events(http(CHAT, {"messages": 3}, "Bad", status=400))
    assert " dialect raised TypeError" in note.text.splitlines()[1]
    *_, note = read_events(http(CHAT, {"messages": []}, {"choices": [7]}))
    assert note.text.splitlines()[1].startswith("The openai-chat dialect raised ")


def test_traffic_that_is_unknown_or_malformed_is_no_fault():
    tape = Tape()
    socket = tape.open()
    tape.command(socket, "Page.enable")
    tape.say(socket, "service", "{")
    tape.say(socket, "service", '{"params":' + "[" * 100_000)
    tape.say(socket, "service", {"id": 9, "result": {}})
    tape.say(socket, "agent", {"id": 2, "method": "session.new"})
    tape.command(socket, "Page.navigate", ["not", "an", "object"])
    tape.entries += [
        *http(CHAT, "{", "Bad", status=400),
        *http("/mcp", '{"jsonrpc"', "Bad", status=400),
        *http("/mcp", request("browser_snapshot", {}), "{<html>"),
        Stated(body=b"{"),
    ]
    notes = tape.events()
    assert [note.by for note in notes] == ["raw"] * 9
    assert not any("raised" in note.text for note in notes)


@pytest.mark.parametrize(
    "event", ['Snapshot(text=b"bytes")', 'Effect(action="type", element={"secret": True})', "1 / 0"]
)
def test_a_plugin_that_fails_is_named_and_stops_publishing(
    event, install_plugin, agents, service, cli
):
    source = f"""
        from stillframe import Effect, Snapshot
        from stillframe.plugins.browser_dialects import BrowserDialect, BrowserReader

        class Reader(BrowserReader):
            def read_call(self, call):
                return [{event}]

        PLUGIN = BrowserDialect(name="faulty", reader=Reader)
    """
    install_plugin("browser_dialects", source)
    cli.env["STILLFRAME_DIALECT_ERRORS"] = "note"
    agents.record(service.url, "call('/type', b'zebra')")
    assert "The faulty dialect raised" in cli("show", "last").stdout
    assert "The faulty dialect raised" in cli("publish", "last", "--out", "out", code=2).stderr
