"""A browser dialect for a small part of WebDriver Classic, the HTTP protocol of Selenium."""

import json
import re
from typing import Any

from stillframe import Effect, Element, Event, Snapshot
from stillframe.plugins.browser_dialects import (
    BrowserDialect,
    BrowserReader,
    Call,
    ToolKinds,
    UnreadableTraffic,
)

_COMMAND_PATH = re.compile(r"/session/[^/]+(?:/element/(?P<element>[^/]+))?/(?P<command>\w+)$")
_ELEMENT_KEY = "element-6066-11e4-a52e-4f735466cecf"


class WebDriverReader(BrowserReader):
    def __init__(self, tools: ToolKinds) -> None:
        super().__init__(tools)
        self._selectors: dict[str, str] = {}
        """The selector that found each element, by the element's id."""

    def read_call(self, call: Call) -> list[Event] | None:
        match = _COMMAND_PATH.search(call.path)
        if not match:
            return None
        params = _parse(call.request_body or b"{}")
        value: Any = _parse(call.body).get("value")
        error = None if call.status == 200 else value["message"]
        element = self._element(match["element"]) if match["element"] else None
        match call.method, match["command"]:
            case "POST", "url":
                return [Effect(action="navigate", value=params["url"], error=error)]
            case "GET", "source":
                return [Snapshot(how="source", text="" if error else value, error=error)]
            case "POST", "element" if not error:
                self._selectors[value[_ELEMENT_KEY]] = params["value"]
                return []
            case "POST", "click":
                return [Effect(action="click", element=element, error=error)]
            case "POST", "value":
                return [Effect(action="type", element=element, value=params["text"], error=error)]
        return None

    def _element(self, id: str) -> Element:
        selector = self._selectors.get(id, "")
        return Element(id=id, name=selector, secret="password" in selector)


def _parse(body: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(body))
    except ValueError:  # Such as a proxy's error page. That is no fault of this dialect.
        raise UnreadableTraffic("not JSON") from None


WEBDRIVER = BrowserDialect(name="webdriver", reader=WebDriverReader, variables=("WEBDRIVER_URL",))
