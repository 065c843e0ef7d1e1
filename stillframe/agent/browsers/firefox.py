"""Firefox, over WebDriver BiDi."""

from contextlib import suppress
from typing import Any

from stillframe.agent.browsers import firefox_nodes
from stillframe.agent.browsers.base import Browser, Document, Handle, Tab
from stillframe.agent.browsers.connection import Connection
from stillframe.agent.errors import AgentError, Interrupted, Refused, Setback, Stale
from stillframe.agent.net import Json

_ENTER = "\ue007"
# BiDi has no command that inserts text. This makes the same `input` event as typing does.
_INSERT = "function (text) { this.ownerDocument.execCommand('insertText', false, text) }"
_ONE_SESSION = "Firefox allows one session, and keeps one that was cut off until it is restarted."


class Firefox(Browser):
    def __init__(self, url: str) -> None:
        self._connection = Connection(url)
        try:
            self.call("session.new", capabilities={})
        except Stale as error:
            self._connection.close()
            raise AgentError(f"{error}. {_ONE_SESSION}") from None
        except (KeyboardInterrupt, SystemExit):  # The session would outlive the agent.
            self.leave()
            raise

    def open_urls(self) -> list[str]:
        return [tab["url"] for tab in self.call("browsingContext.getTree", maxDepth=0)["contexts"]]

    def new_tab(self) -> Tab:
        return _Tab(self, self.call("browsingContext.create", type="tab")["context"])

    def leave(self) -> None:
        with suppress(AgentError):
            self.call("session.end")
        self._connection.close()

    def call(self, method: str, /, **params: Any) -> Json:
        try:
            return self._connection.call(method, params)
        except Interrupted as error:
            raise AgentError(f"{error} {_ONE_SESSION}") from None


class _Tab(Tab):
    def __init__(self, browser: Firefox, context: str) -> None:
        self._call, self._context = browser.call, context

    def navigate(self, url: str) -> None:
        try:
            self._call(
                "browsingContext.navigate", context=self._context, url=url, wait="interactive"
            )
        except Stale as error:
            raise Setback(f"The page did not load: {str(error).rpartition(': ')[2]}.") from None

    def document(self) -> Document:
        return firefox_nodes.read(self._call, self._context)

    def evaluate(self, expression: str) -> Any:
        place = {"target": {"context": self._context}, "awaitPromise": False}
        return _value(self._call("script.evaluate", expression=expression, **place))

    def evaluate_harmlessly(self, expression: str) -> Any:
        raise Refused("run the script", "script", "Firefox cannot keep it from using the network")

    def call_on(self, handle: Handle, function: str, *arguments: str) -> Any:
        reply = self._call(
            "script.callFunction",
            functionDeclaration=function,
            this={"sharedId": handle.node},
            arguments=[{"type": "string", "value": text} for text in arguments],
            target={"context": handle.frame},
            awaitPromise=False,
        )
        return _value(reply)

    def click(self, handle: Handle) -> None:
        origin = {"type": "element", "element": {"sharedId": handle.node}}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        buttons = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform(handle, "pointer", move, *buttons)

    def insert(self, handle: Handle, text: str) -> None:
        self.call_on(handle, _INSERT, text)

    def press(self, handle: Handle, key: str) -> None:
        value = _ENTER if key == "Enter" else key
        self._perform(handle, "key", *({"type": it, "value": value} for it in ("keyDown", "keyUp")))

    def close(self) -> None:
        self._call("browsingContext.close", context=self._context)

    def _perform(self, handle: Handle, source: str, *actions: Json) -> None:
        sources = [{"type": source, "id": source, "actions": actions}]
        self._call("input.performActions", context=handle.frame, actions=sources)


def _value(reply: Json) -> Any:
    if thrown := reply.get("exceptionDetails"):
        raise Setback(f"The script failed: {thrown['text']}")
    return reply["result"].get("value")
