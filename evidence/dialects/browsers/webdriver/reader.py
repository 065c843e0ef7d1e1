"""Reads classic WebDriver: makes an exchange of each HTTP call, and routes it to its handler."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec import Raw

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.jsonrpc import Envelope
from stillframe._core.evidence.base.tool_kinds import ToolKinds
from stillframe._core.evidence.datamodel.events import Effect, Event
from stillframe._core.evidence.dialects.browser_dialect import BrowserReader
from stillframe._core.evidence.dialects.browsers.cdp.reader import CdpReader
from stillframe._core.evidence.dialects.browsers.webdriver import queries
from stillframe._core.evidence.dialects.browsers.webdriver.commands import Command, parse_command
from stillframe._core.evidence.dialects.browsers.webdriver.input import (
    read_actions,
    read_click,
    read_send_keys,
    track_release_actions,
)
from stillframe._core.evidence.dialects.browsers.webdriver.scripts import read_execute
from stillframe._core.evidence.dialects.browsers.webdriver.session import Session, SessionCall
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.errors import UnreadableTraffic
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.gestures import KEYSTROKE, dialog_effect
from stillframe._core.evidence.dialects.payloads import Json, error_text, parse_json_object

_HOUSEKEEPING = re.compile(
    r"GET .*|DELETE /|POST /(timeouts|frame(/parent)?|permissions|print|se/(log|file))"
    r"|POST /window/(rect|maximize|minimize|fullscreen)|(POST|DELETE) /cookie(/.*)?"
)
_CDP_COMMAND = re.compile(r"POST /\w+/cdp/execute")
_MAX_SESSIONS = 128


class WebDriverReader(BrowserReader):
    def __init__(self, tools: ToolKinds) -> None:
        super().__init__(tools)
        self._sessions: BoundedDict[str, Session] = BoundedDict(_MAX_SESSIONS)
        self._cdp = CdpReader(tools)
        """For the DevTools commands that Chromium's drivers pass on."""

    def read_call(self, call: Call) -> list[Exchange] | None:
        command = parse_command(call.method, call.path)
        if not command:
            return [] if self._is_driver_housekeeping(call) else None
        reply = parse_json_object(call.body) or {}
        # Other APIs have sessions too. Only a driver wraps every answer in `value`.
        if "value" not in reply and command.session not in self._sessions:
            return None
        self._touch_session(command.session)
        if _CDP_COMMAND.fullmatch(command.name):
            exchange = _to_cdp_exchange(call, command, reply)
            return [exchange] if self._cdp.wants(exchange.method) else []
        if command.name in _HANDLERS or command.name in queries.TRACKERS:
            params = Raw(call.request_body or b"{}")
            envelope = Envelope(method=command.name, params=params)
            return [_to_exchange(call, envelope, call.body, reply)]
        return [] if _HOUSEKEEPING.fullmatch(command.name) else None

    def read_exchange(self, exchange: Exchange) -> Iterable[Event]:
        if self._cdp.speaks(exchange.command):
            return self._cdp.read_exchange(exchange)
        command = parse_command(exchange.method.partition(" ")[0], exchange.path)
        assert command
        call = SessionCall(self._sessions[command.session], command, exchange)
        if command.name in queries.TRACKERS:
            if call.value is not None:
                queries.TRACKERS[command.name](call)
            return []
        events = list(_HANDLERS[command.name](call))
        if any(map(_may_leave_page, events)):
            # A driver does not report navigation, so the agent must ask for these again.
            call.session.page.url = None
            call.session.page.title = None
        return events

    def _is_driver_housekeeping(self, call: Call) -> bool:
        """A session that could not be made does not count, since it is why the run went wrong."""
        name = call.method, call.path.rpartition("/")[2]
        if name == ("GET", "shutdown"):
            return bool(self._sessions)
        if name not in (("GET", "status"), ("POST", "session")) or call.status != 200:
            return False
        match parse_json_object(call.body):
            case {"value": {"sessionId": str(id), "capabilities": dict()}}:
                self._touch_session(id)
                return True
            case {"value": {"ready": bool()}}:
                return True
        return False

    def _touch_session(self, id: str) -> None:
        """Add a session, or keep one that is in use from being evicted."""
        self._sessions[id] = self._sessions.get(id) or Session()


def _to_exchange(call: Call, command: Envelope, result: bytes, reply: Json) -> Exchange:
    return Exchange(
        command=command,
        path=call.path,
        first_entry=call.first_entry,
        last_entry=call.last_entry,
        time=call.end_time,
        seconds=call.seconds,
        reply=Envelope(result=Raw(result)),
        error=_find_error(call, reply),
    )


def _to_cdp_exchange(call: Call, command: Command, reply: Json) -> Exchange:
    body = parse_json_object(call.request_body) or {}
    if not isinstance(body.get("cmd"), str):
        raise UnreadableTraffic("no DevTools command")
    params = Raw(jsontext.dumps(body.get("params") or {}).encode())
    result = jsontext.dumps(reply.get("value") or {}).encode()
    envelope = Envelope(method=body["cmd"], session=command.session, params=params)
    return _to_exchange(call, envelope, result, reply)


def _find_error(call: Call, reply: Json) -> str | None:
    if "value" not in reply:
        return call.error or f"HTTP {call.status}, with no answer from the driver"
    if call.status == 200:
        return None
    # The lines after the first give the browser's version and a stack.
    return error_text(reply["value"]).partition("\n")[0] or f"HTTP {call.status}"


def _may_leave_page(event: Event) -> bool:
    return isinstance(event, Effect) and event.action not in (KEYSTROKE, "clear", "hover", "scroll")


def _read_navigation(call: SessionCall) -> Iterator[Effect]:
    page = call.session.page
    word = call.command.name.removeprefix("POST /")
    destinations = {"url": call.params.get("url"), "refresh": page.url}
    page.start_document(None)
    yield Effect(action="navigate", value=destinations.get(word, word))


def _read_switch_window(call: SessionCall) -> Iterator[Effect]:
    handle = call.params["handle"]
    if handle == call.session.window:
        return
    if not call.exchange.error:
        call.session.window = handle
        call.session.page.start_document(None)
    yield Effect(action="switch", value=handle)


def _track_alert_text(call: SessionCall) -> Iterable[Event]:
    if not call.exchange.error:
        call.session.alert_text = call.params["text"]
    return []


def _read_close_alert(call: SessionCall) -> Iterator[Effect]:
    text = call.session.alert_text
    call.session.alert_text = None
    yield dialog_effect(call.command.name.endswith("/accept"), text)


_HANDLERS: dict[str, Callable[[SessionCall], Iterable[Event]]] = {
    "DELETE /actions": track_release_actions,
    "DELETE /window": lambda call: [Effect(action="close", value=call.session.page.url)],
    "GET /alert/text": queries.read_alert_text,
    "GET /element/attribute": queries.read_attribute,
    "GET /element/property": queries.read_attribute,
    "GET /element/screenshot": queries.read_screenshot,
    "GET /element/text": queries.read_element_text,
    "GET /moz/screenshot/full": queries.read_screenshot,
    "GET /screenshot": queries.read_screenshot,
    "GET /source": queries.read_source,
    "POST /actions": read_actions,
    "POST /alert/accept": _read_close_alert,
    "POST /alert/dismiss": _read_close_alert,
    "POST /alert/text": _track_alert_text,
    "POST /back": _read_navigation,
    "POST /element/clear": lambda call: [Effect(action="clear", element=call.element)],
    "POST /element/click": read_click,
    "POST /element/value": read_send_keys,
    "POST /execute/async": read_execute,
    "POST /execute/sync": read_execute,
    "POST /forward": _read_navigation,
    "POST /refresh": _read_navigation,
    "POST /url": _read_navigation,
    "POST /window": _read_switch_window,
    "POST /window/new": lambda _: [Effect(action="open")],
}
"""The commands that may give events."""
