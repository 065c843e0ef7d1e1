"""Looks at a page over WebDriver BiDi, on the agent's own socket: Firefox takes one session."""

import asyncio
from functools import partial
from time import monotonic

from msgspec.structs import replace

from stillframe._core.evidence.base.jsonrpc import parse_object
from stillframe._core.evidence.base.jsontext import dumps
from stillframe._core.evidence.datamodel.entries import Traffic
from stillframe._core.evidence.datamodel.events import Element, Snapshot
from stillframe._core.evidence.dialects.page.playwright import may_act
from stillframe._core.recorder.pages.devtools import Json
from stillframe._core.recorder.pages.inspection.actions import ActionPlanner, Aim
from stillframe._core.recorder.pages.inspection.probe import (
    MAX_DEPTH,
    SCRIPT,
    STILL,
    Answer,
    Look,
    Question,
    look_at_nothing,
    parse_answer,
)
from stillframe._core.recorder.pages.inspection.shared_socket import (
    open_client,
    read_envelope,
    take_reply,
)
from stillframe._core.recorder.taps.upstream import Upstream

_USES_TAB = (
    "input.performActions",
    "browsingContext.activate",
    "browsingContext.captureScreenshot",
    "browsingContext.navigate",
)


class BidiProbe:
    def __init__(self, upstream: Upstream) -> None:
        self.last_used = 0.0
        self._client = open_client(upstream)
        self._planner = ActionPlanner()
        self._context = ""

    def plan_look(self, command: Traffic) -> Look | None:
        envelope = read_envelope(command)
        method = envelope.method
        if method not in (*_USES_TAB, "input.setFiles", "script.callFunction"):
            return None
        params = parse_object(bytes(envelope.params))
        if method == "script.callFunction":
            return self._plan_script_look(params)
        self._context = params["context"]
        self.last_used = monotonic()
        target = {"context": params["context"]}
        if method == "browsingContext.captureScreenshot":
            return look_at_nothing
        if method == "input.setFiles":
            return partial(self._look_at_handles, target, [params["element"]])
        aims = self._planner.plan(params.get("actions", []))
        return partial(self._look_for_input, target, aims) if aims else None

    def take_own(self, entry: Traffic) -> bool:
        return take_reply(self._client, entry)

    async def take_still(self) -> Snapshot:
        image_format = {"type": "image/jpeg", "quality": 0.7}
        values, picture = await asyncio.gather(
            self._ask({"context": self._context}, STILL, []),
            self._client.call(
                "browsingContext.captureScreenshot", context=self._context, format=image_format
            ),
        )
        return parse_answer(values[0]["value"]).to_still("image/jpeg", picture["data"])

    async def ask_tab(self, question: Question) -> Answer:
        return parse_answer((await self._ask({"context": self._context}, question, []))[0]["value"])

    def _plan_script_look(self, params: Json) -> Look | None:
        arguments = [params.get("this") or {}, *params.get("arguments", ())]
        handles = [it for it in arguments if "sharedId" in it or "handle" in it]
        values = [argument.get("value") for argument in arguments]
        if handles and may_act(params["functionDeclaration"], values):
            return partial(self._look_at_handles, params["target"], handles)
        return None

    async def _look_at_handles(self, target: Json, handles: list[Json]) -> list[Element]:
        element = await self._find(target, {}, handles)
        return [element] if element else []

    async def _look_for_input(self, target: Json, aims: list[Aim | None]) -> list[Element | None]:
        elements: list[Element | None] = []
        for aim in aims:
            handles = [aim.origin["element"]] if aim and aim.origin else []
            elements.append(await self._find(target, aim.question, handles) if aim else None)
        return elements

    async def _find(self, target: Json, question: Question, handles: list[Json]) -> Element | None:
        for _ in range(MAX_DEPTH):
            values = await self._ask(target, question, handles)
            answer = parse_answer(values[0]["value"])
            # Firefox does not send a press on into a frame of another process.
            if not answer.frame or answer.point:
                return answer.element and replace(answer.element, id=values[1]["sharedId"])
            target = {"context": values[3]["value"]["context"]}
            question = answer.inner_question
        return None

    async def _ask(self, target: Json, question: Question, handles: list[Json]) -> list[Json]:
        asked = dumps(question | {"nodes": True})
        reply = await self._client.call(
            "script.callFunction",
            functionDeclaration=f"(...handles) => ({SCRIPT})({asked}, ...handles)",
            arguments=handles,
            target=target,
            awaitPromise=False,
        )
        values: list[Json] = reply["result"]["value"]
        return values
