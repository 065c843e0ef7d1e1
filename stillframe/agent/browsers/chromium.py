"""Chromium, over the Chrome DevTools Protocol."""

import threading
import time
from contextlib import suppress
from typing import Any

from stillframe.agent.browsers import chromium_nodes
from stillframe.agent.browsers.base import Browser, Document, Handle, Tab
from stillframe.agent.browsers.connection import Connection
from stillframe.agent.errors import AgentError, Interrupted, Refused, Setback
from stillframe.agent.net import Json

_RECONNECT_PAUSES = (0, 0.5, 1.5)
# These may have been carried out when the connection broke, and would count twice.
_ONCE_ONLY = (
    "Target.createTarget",
    "Runtime.evaluate",
    "Input.insertText",
    "Input.dispatchKeyEvent",
    "Input.dispatchMouseEvent",
)


class Chromium(Browser):
    def __init__(self, url: str) -> None:
        self._url = url
        self._link: tuple[Connection, dict[str, str]] = Connection(url, self._on_event), {}
        """The connection, and the session that it has with each target."""
        self._reconnecting = threading.Lock()
        self._has_left = False

    def open_urls(self) -> list[str]:
        targets = self.call(None, "Target.getTargets")["targetInfos"]
        return [target["url"] for target in targets if target["type"] == "page"]

    def new_tab(self) -> Tab:
        return _Tab(self, self.call(None, "Target.createTarget", url="about:blank")["targetId"])

    def leave(self) -> None:
        self._has_left = True
        self._link[0].close()

    def call(self, target: str | None, method: str, /, **params: Any) -> Json:
        """Command the browser, a tab or a cross-site frame. Targets outlive a connection."""
        try:
            return self._call_once(target, method, params)
        except Interrupted:
            if method in _ONCE_ONLY and params.get("type") != "mouseMoved":
                raise
        return self._call_once(target, method, params)

    def _call_once(self, target: str | None, method: str, params: Json) -> Json:
        connection, sessions = self._link
        try:
            if target is None:
                return connection.call(method, params)
            if target not in sessions:
                sessions[target] = _attach(connection, target)
            return connection.call(method, params, sessionId=sessions[target])
        except Interrupted:
            self._reconnect(connection)
            raise

    def _reconnect(self, broken: Connection) -> None:
        if self._has_left:  # A task that was still at work must not come back.
            raise AgentError("The agent has left the browser.")
        with self._reconnecting:
            if self._link[0] is not broken:  # Another tab was first.
                return
            broken.close()
            for pause in _RECONNECT_PAUSES:
                time.sleep(pause)
                with suppress(AgentError):
                    self._link = Connection(self._url, self._on_event), {}
                    return
        raise AgentError("The connection to the browser broke. Is it still running?")

    def _on_event(self, event: Json) -> None:
        # A dialog stops its page until it is answered. Nobody asked the agent to agree.
        if event["method"] == "Page.javascriptDialogOpening":
            session = event["sessionId"]
            self._link[0].send("Page.handleJavaScriptDialog", {"accept": False}, sessionId=session)


def _attach(connection: Connection, target: str) -> str:
    attached = connection.call("Target.attachToTarget", {"targetId": target, "flatten": True})
    session: str = attached["sessionId"]
    connection.call("Page.enable", {}, sessionId=session)
    # Without this, a tab that is behind another takes seconds over each mouse event.
    connection.call("Emulation.setFocusEmulationEnabled", {"enabled": True}, sessionId=session)
    # A cross-site frame becomes a target only once someone asks for it.
    frames = {"autoAttach": True, "waitForDebuggerOnStart": False, "filter": [{"type": "iframe"}]}
    connection.call("Target.setAutoAttach", frames | {"flatten": True}, sessionId=session)
    return session


class _Tab(Tab):
    def __init__(self, browser: Chromium, target: str) -> None:
        self._call, self._target = browser.call, target

    def navigate(self, url: str) -> None:
        if problem := self._call(self._target, "Page.navigate", url=url).get("errorText"):
            raise Setback(f"The page did not load: {problem}.")

    def document(self) -> Document:
        return chromium_nodes.read(self._call, self._target)

    def evaluate(self, expression: str) -> Any:
        return self._run(self._target, "Runtime.evaluate", expression=expression)

    def evaluate_harmlessly(self, expression: str) -> Any:
        limits = {"throwOnSideEffect": True, "timeout": 2000}
        try:
            return self._run(self._target, "Runtime.evaluate", expression=expression, **limits)
        except Setback as error:
            if "Possible side-effect" not in str(error):
                raise
        raise Refused("run the script", "script", "it could change the page or use the network")

    def call_on(self, handle: Handle, function: str) -> Any:
        node = self._call(handle.frame, "DOM.resolveNode", backendNodeId=handle.node)["object"]
        params = {"objectId": node["objectId"], "functionDeclaration": function}
        return self._run(handle.frame, "Runtime.callFunctionOn", **params)

    def click(self, handle: Handle) -> None:
        quads = self._call(handle.frame, "DOM.getContentQuads", backendNodeId=handle.node)["quads"]
        if not quads:
            raise Setback("The element takes up no room, so it cannot be clicked.")
        point = {"x": round(sum(quads[0][0::2]) / 4), "y": round(sum(quads[0][1::2]) / 4)}
        self._call(handle.frame, "Input.dispatchMouseEvent", type="mouseMoved", **point)
        for kind in ("mousePressed", "mouseReleased"):
            button = {"type": kind, "button": "left", "clickCount": 1}
            self._call(handle.frame, "Input.dispatchMouseEvent", **button, **point)

    def insert(self, handle: Handle, text: str) -> None:
        self._call(handle.frame, "Input.insertText", text=text)

    def press(self, handle: Handle, key: str) -> None:
        is_enter = key == "Enter"
        names = {"key": key, "code": key, "windowsVirtualKeyCode": 13} if is_enter else {"key": key}
        text = "\r" if is_enter else key
        self._call(handle.frame, "Input.dispatchKeyEvent", type="keyDown", text=text, **names)
        self._call(handle.frame, "Input.dispatchKeyEvent", type="keyUp", **names)

    def close(self) -> None:
        self._call(None, "Target.closeTarget", targetId=self._target)

    def _run(self, target: str, method: str, **params: Any) -> Any:
        reply = self._call(target, method, **params, returnByValue=True)
        if thrown := reply.get("exceptionDetails"):
            error = thrown.get("exception", {}).get("description") or thrown["text"]
            raise Setback(f"The script failed: {error.splitlines()[0]}")
        return reply["result"].get("value")
