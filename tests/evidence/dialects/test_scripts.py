"""Which scripts are effects, and how what the recorder saw is given to them."""

import json

import pytest
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.evidence.datamodel.events import Effect, Element
from stillframe._core.evidence.datamodel.inspections import INSPECTION_TOPIC, Inspection
from stillframe._core.redact.detect.typed_passwords import find_in_effects
from tests.evidence.dialects.traffic import Tape

LIBRARY = """(() => { if (!window.lib) { window.lib = (() => {
    const brace = /[}]/, quote = "}";
    function a(e) { return e.id }
    function b(e) { c(e) }
    function c(e) { if (e) { e.click() } }
    return bind({find: () => a, press: () => b}) })() }
    return window.lib.%s(document.body) })()"""
SETTER = "function (text) { /* %s */ this.value = text }" % ("…" * 300)


class Page:
    def __init__(self):
        self.tape = Tape()
        self._pipe = self.tape.pipe()

    def call(self, method, result=None, seen=(), **params):
        entries = self.tape.entries
        self.tape.say(self._pipe, "agent", {"id": 1, "method": method, "params": params})
        command = entries[-1] = replace(entries[-1], time=float(len(entries)))
        if seen:
            inspection = Inspection(call=command.call, time=command.time, elements=seen)
            entries.append(Facts.of(INSPECTION_TOPIC, inspection))
        self.tape.say(self._pipe, "service", {"id": 1, "result": result or {}})

    def actions(self):
        return [effect.action for effect in self.tape.events(Effect)]


@pytest.mark.parametrize(("function", "actions"), [("find", []), ("press", ["script"])])
def test_a_library_acts_only_through_the_function_that_is_called(function, actions):
    page = Page()
    page.call("Runtime.evaluate", expression=LIBRARY % function + " " * 9 + "//" + "…" * 99)
    assert page.actions() == actions


@pytest.mark.parametrize(
    ("text", "actions"), [("", ["type"]), ("abc", ["type"]), ("other", ["script", "type"])]
)
def test_a_script_that_only_readies_a_field_is_part_of_the_typing(text, actions):
    page = Page()
    page.call("DOM.resolveNode", {"object": {"objectId": "o"}}, backendNodeId=7)
    page.call("DOM.focus", backendNodeId=7)
    script = {"functionDeclaration": SETTER, "arguments": [{"value": text}]}
    page.call("Runtime.callFunctionOn", objectId="o", **script)
    assert page.actions() == ["script"]
    page.call("Input.insertText", text="abc")
    assert page.actions() == actions


def test_playwright_1_44_has_one_more_flag_before_its_script():
    page = Page()
    values = [True, True, None, "() => document.forms[0].submit()", 0]
    page.call(
        "Runtime.callFunctionOn",
        functionDeclaration="(utilityScript, ...args) => utilityScript.evaluate(...args)",
        arguments=[{"objectId": "utility"}, *({"value": value} for value in values)],
    )
    assert page.actions() == ["script"]


def test_a_password_stays_whole_and_secret_when_the_look_at_one_key_fails():
    page = Page()
    field = Element(id="7", role="textbox", name="Code", secret=True)
    for key, seen in zip("abcde", [field, field, None, field, field], strict=True):
        page.call("Input.insertText", seen=(seen,), text=key)
    effects = page.tape.events(Effect)
    assert [effect.element.name for effect in effects] == ["Code", "", "Code"]
    records = json.loads(Facts.of("effects", effects).body)
    assert "abcde" in [password.value for password in find_in_effects(records)]
