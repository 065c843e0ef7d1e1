"""Looks at a page over classic WebDriver, by asking the driver in the agent's own session."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from time import monotonic
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base.jsonrpc import parse_object
from stillframe._core.evidence.base.jsontext import dumps
from stillframe._core.evidence.datamodel.entries import End, Request, Traffic, without_headers
from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.page.playwright import may_act
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.pages.devtools import DevToolsError, Json
from stillframe._core.recorder.pages.inspection.actions import ActionPlanner, Aim
from stillframe._core.recorder.pages.inspection.probe import (
    SCRIPT,
    STILL,
    Answer,
    Look,
    Question,
    look_at_nothing,
    parse_answer,
)
from stillframe._core.recorder.taps.upstream import Connector

_COMMAND = re.compile(r"(.*?/session/[^/]+)(/.*)?")
_ELEMENT_COMMAND = re.compile(r"/element/([^/]+)/(?:click|value|clear)")
_ELEMENT_KEY = "element-6066-11e4-a52e-4f735466cecf"
_BODY_HEADERS = ("content-length", "content-type", "transfer-encoding", "accept-encoding")


class WebDriverProbe:
    """There is one for each driver, since a client may open a connection for each command."""

    def __init__(self, connect: Connector, tap: Tap) -> None:
        self.last_used = 0.0
        self._connect = partial(connect, tap)
        self._planner = ActionPlanner()
        self._session: Request | None = None
        """A request with the session's path, and the headers that the agent sends."""

    def plan_look(self, command: Traffic) -> Look | None:
        if not isinstance(command, Request) or not (match := _COMMAND.fullmatch(command.target)):
            return None
        path = match[2] or ""
        headers = without_headers(command.headers, *_BODY_HEADERS)
        session = self._session = Request(method="GET", target=match[1], headers=headers)
        self.last_used = monotonic() if path else 0.0
        if path == "/screenshot":
            return look_at_nothing
        if command.method != "POST":
            return None
        aims: list[Aim | None] = []
        if element := _ELEMENT_COMMAND.fullmatch(path):
            aims = [Aim({}, {_ELEMENT_KEY: element[1]})]
        elif path == "/actions":
            aims = self._planner.plan(parse_object(command.body)["actions"])
        elif path.startswith("/execute/"):
            params = parse_object(command.body)
            handles = [it for it in params["args"] if isinstance(it, dict) and _ELEMENT_KEY in it]
            if handles and may_act(params["script"], []):
                aims = [Aim({}, handles[0])]
        return partial(self._look, session, aims) if aims else None

    def take_own(self, entry: Traffic) -> bool:
        return False

    async def take_still(self) -> Snapshot:
        assert self._session
        session = self._session
        answer = await self.ask_tab(STILL)
        picture = await self._call(session, "/screenshot")
        if not isinstance(picture, str):
            raise DevToolsError("the driver gave no screenshot")
        return answer.to_still("image/png", picture)

    async def ask_tab(self, question: Question) -> Answer:
        assert self._session
        session = self._session
        await self._require_no_dialog(session)
        [answer] = await self._ask(session, [Aim(question)])
        return parse_answer(answer)

    async def _look(self, session: Request, aims: list[Aim | None]) -> list[Element | None]:
        await self._require_no_dialog(session)
        answers = iter(await self._ask(session, [aim for aim in aims if aim]))
        elements = []
        for aim in aims:
            element = parse_answer(next(answers, "{}")).element if aim else None
            if element and aim and aim.origin:
                element = replace(element, id=aim.origin[_ELEMENT_KEY])
            elements.append(element)
        return elements

    async def _require_no_dialog(self, session: Request) -> None:
        """A driver dismisses an open dialog before it runs a script, and the agent would notice."""
        value = await self._call(session, "/alert/text")
        if not isinstance(value, dict) or value.get("error") != "no such alert":
            raise DevToolsError("a dialog is open")

    async def _ask(self, session: Request, aims: list[Aim]) -> list[str]:
        script = f"return arguments[0].map((aim) => ({SCRIPT})(...aim)[0])"
        answers = await self._call(session, "/execute/sync", {"script": script, "args": [aims]})
        if not isinstance(answers, list):
            raise DevToolsError("the script failed")
        return answers

    async def _call(self, session: Request, path: str, params: Json | None = None) -> Any:
        """The `value` of a command's reply, which for a failure is the error."""
        request = replace(session, target=session.target + path)
        if params:
            body = dumps(params).encode()
            framing = ("Content-Type", "application/json"), ("Content-Length", str(len(body)))
            request = replace(request, method="POST", headers=request.headers + framing, body=body)
        reply = bytearray()
        ended = asyncio.Event()

        def receive(entries: Sequence[Traffic]) -> None:
            for entry in entries:
                reply.extend(entry.body)
                if isinstance(entry, End):
                    ended.set()

        with closing(self._connect(receive)) as upstream:
            upstream.send([request])
            await ended.wait()
        return parse_object(bytes(reply))["value"]
