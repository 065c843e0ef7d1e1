"""Reads the scripts that a client runs: Selenium's own, and the agent's."""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.datamodel.events import Effect, Event
from stillframe._core.evidence.dialects.browsers.webdriver.elements import list_references
from stillframe._core.evidence.dialects.browsers.webdriver.queries import read_attribute_value
from stillframe._core.evidence.dialects.browsers.webdriver.session import SessionCall
from stillframe._core.evidence.dialects.page.scripts import ScriptCall, read_script

# Selenium does some of its work with scripts, its atoms, and names each in a comment.
_ATOM = re.compile(r"/\* (findElements|getAttribute|isDisplayed|submitForm) \*/")
_ARGUMENT = re.compile(r"\barguments\[(\d{1,3})\]")


def read_execute(call: SessionCall) -> Iterator[Event]:
    session = call.session
    source = call.params["script"]
    arguments = call.params.get("args") or []
    references = list_references(arguments)
    element = session.element(references[0]) if references else None
    atom = _ATOM.match(source)
    if not atom:
        script = ScriptCall(
            how=call.command.name,
            source=_inline_numbers(source, arguments).strip().removeprefix("return "),
            arguments=arguments,
            node=element.id if element else None,
            result=call.value,
            error=call.exchange.error,
        )
        yield from read_script(session.page, script)
    elif atom[1] == "submitForm":
        yield Effect(action="submit", element=element)
    elif atom[1] == "getAttribute" and references:
        yield from read_attribute_value(session, references[0], arguments[-1], call.value)


def _inline_numbers(source: str, arguments: list[Any]) -> str:
    """Turn `scrollBy(arguments[0], arguments[1])` into `scrollBy(0, 300)`."""
    numbers = {
        index: str(argument)
        for index, argument in enumerate(arguments)
        if type(argument) in (int, float)
    }
    return _ARGUMENT.sub(lambda match: numbers.get(int(match[1]), match[0]), source)
