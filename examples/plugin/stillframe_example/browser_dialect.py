"""A browser dialect for Kiosk, a made-up service that drives a browser over HTTP.

POST /kiosk/open   {"url": "http://shop.example/"}
GET  /kiosk/page   gives {"text": "…", "fields": [{"id": "f1", "label": "PIN", "masked": true}]}
POST /kiosk/enter  {"field": "f1", "text": "1234"}

A command that fails gives a status other than 200, and {"problem": "…"}.
"""

import json
from typing import Any

from stillframe import Effect, Element, Event, Snapshot
from stillframe.plugins.browser_dialects import (
    BrowserDialect,
    BrowserReader,
    Call,
    ToolKinds,
    UnreadableTraffic,
)


class KioskReader(BrowserReader):
    def __init__(self, tools: ToolKinds) -> None:
        super().__init__(tools)
        self._fields: dict[str, Element] = {}
        """The fields of the last page that the agent read, by id."""

    def read_call(self, call: Call) -> list[Event] | None:
        if not call.path.startswith("/kiosk/"):
            return None
        request = _parse(call.request_body or b"{}")
        reply = _parse(call.body)
        error = None if call.status == 200 else reply["problem"]
        match call.method, call.path:
            case "POST", "/kiosk/open":
                return [Effect(action="navigate", value=request["url"], error=error)]
            case "GET", "/kiosk/page":
                fields = tuple(map(_to_element, reply.get("fields", [])))
                self._fields = {field.id: field for field in fields}
                text = reply.get("text", "")
                return [Snapshot(how="page", text=text, elements=fields, error=error)]
            case "POST", "/kiosk/enter":
                field = self._fields.get(request["field"], Element(id=request["field"]))
                return [Effect(action="type", element=field, value=request["text"], error=error)]
        return None


def _to_element(field: dict[str, Any]) -> Element:
    return Element(id=field["id"], role="textbox", name=field["label"], secret=field["masked"])


def _parse(body: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(body))
    except ValueError:  # Such as a proxy's error page. That is no fault of this dialect.
        raise UnreadableTraffic("not JSON") from None


KIOSK = BrowserDialect(name="kiosk", reader=KioskReader, variables=("KIOSK_URL",))
