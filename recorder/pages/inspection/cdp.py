"""Looks at a page over CDP, in the agent's own sessions.

No domain is enabled and no isolated world is made, since either would send events to the agent.
"""

import asyncio
import re
from functools import partial
from time import monotonic
from typing import NamedTuple

from msgspec.structs import replace

from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.base.jsonrpc import Envelope, parse_object
from stillframe._core.evidence.base.jsontext import dumps
from stillframe._core.evidence.datamodel.entries import Traffic
from stillframe._core.evidence.datamodel.events import Box, Element, Snapshot
from stillframe._core.evidence.dialects.page.keys import MODIFIERS
from stillframe._core.evidence.dialects.page.markup import FIELD_TAGS
from stillframe._core.evidence.dialects.page.playwright import may_act
from stillframe._core.evidence.dialects.page.scripts import find_selector
from stillframe._core.recorder.pages.devtools import Json
from stillframe._core.recorder.pages.inspection.cdp_sessions import MAX_SESSIONS, SessionRouter
from stillframe._core.recorder.pages.inspection.probe import (
    FOCUS,
    MAX_DEPTH,
    SCRIPT,
    STILL,
    Answer,
    Look,
    Question,
    look_at_nothing,
    parse_answer,
)
from stillframe._core.recorder.pages.inspection.shared_socket import take_reply
from stillframe._core.recorder.taps.upstream import Upstream

_OBJECT_GROUP = "stillframe"
_SESSION_EVENTS = ("Target.attachedToTarget", "Target.detachedFromTarget")
_MAY_BE_SESSION_EVENT = re.compile(rb'\{"method": ?"Target\.')
_SCRIPT_METHODS = ("Runtime.evaluate", "Runtime.callFunctionOn")
_CONTEXT_KEYS = ("objectId", "executionContextId", "contextId", "uniqueContextId")
# Scripts are not among these: some clients ask every tab for its title all the time.
_USES_TAB = ("Input.", "Page.navigate", "Page.capture", "Page.bringToFront", "DOMSnapshot.capture")


class _Target(NamedTuple):
    id: str
    type: str
    parent_session: str
    """The session through which it was attached to."""


class CdpProbe:
    def __init__(self, upstream: Upstream) -> None:
        self.last_used = 0.0
        self._router = SessionRouter(upstream)
        self._client = self._router.client
        self._tab_session = ""
        self._targets: BoundedDict[str, _Target] = BoundedDict(MAX_SESSIONS)
        """By session."""
        self._attaching: set[str] = set()
        self._own_sessions: set[str] = set()
        """For frames in another process, to which the agent has not attached."""

    def plan_look(self, command: Traffic) -> Look | None:
        _, envelope = self._router.unwrap(command)
        method, session = envelope.method, envelope.session
        if method.startswith(_USES_TAB) or (method in _SCRIPT_METHODS and not self.last_used):
            self._use_tab(session)
        if method.startswith("Input."):
            question = _input_question(method, parse_object(bytes(envelope.params)))
            return partial(self._look_for_input, session, question) if question else None
        if method == "Page.captureScreenshot":
            return look_at_nothing
        if method == "DOM.setFileInputFiles":
            return partial(self._look_at_node, session, parse_object(bytes(envelope.params)))
        if method in _SCRIPT_METHODS:
            return self._plan_script_look(session, parse_object(bytes(envelope.params)))
        return None

    def take_own(self, entry: Traffic) -> bool:
        # Most messages need no parsing, and some are megabytes long.
        if not (
            self._client.is_waiting or self._own_sessions or _MAY_BE_SESSION_EVENT.match(entry.body)
        ):
            return False
        entry, envelope = self._router.unwrap(entry)
        if envelope.method in _SESSION_EVENTS:
            return self._track_session(envelope)
        return take_reply(self._client, entry) or envelope.session in self._own_sessions

    async def take_still(self) -> Snapshot:
        session = self._tab_session
        values, picture = await asyncio.gather(
            self._ask(session, STILL, {}),
            self._client.call("Page.captureScreenshot", session, format="jpeg", quality=70),
        )
        return parse_answer(values[0]["value"]).to_still("image/jpeg", picture["data"])

    async def ask_tab(self, question: Question) -> Answer:
        return parse_answer((await self._ask(self._tab_session, question, {}))[0]["value"])

    def _use_tab(self, session: str) -> None:
        target = self._targets.get(session)
        if not target or target.type == "page":
            self._tab_session = session
            self.last_used = monotonic()

    def _track_session(self, event: Envelope) -> bool:
        """Follow a session's start or end, and say whether it is one of ours."""
        params = parse_object(bytes(event.params))
        session = params["sessionId"]
        if info := params.get("targetInfo"):
            self._targets[session] = _Target(info["targetId"], info["type"], event.session)
            if info["targetId"] in self._attaching:
                self._attaching.discard(info["targetId"])
                self._own_sessions.add(session)
                self._router.add_flat_child(event.session, session)
            return session in self._own_sessions
        self._targets.pop(session, None)
        if session == self._tab_session:
            self.last_used = 0.0
        is_ours = session in self._own_sessions
        self._own_sessions.discard(session)
        return is_ours

    def _plan_script_look(self, session: str, params: Json) -> Look | None:
        source = params.get("expression") or params.get("functionDeclaration", "")
        arguments = params.get("arguments", ())
        if not may_act(source, [argument.get("value") for argument in arguments]):
            return None
        context = {key: params[key] for key in _CONTEXT_KEYS if key in params}
        handles = [{"objectId": it["objectId"]} for it in (params, *arguments) if "objectId" in it]
        if handles:
            return partial(self._look_for_script, session, {}, context | {"arguments": handles})
        if selector := find_selector(source):
            return partial(self._look_for_script, session, {"selector": selector}, context)
        return None

    async def _look_for_script(
        self, session: str, question: Question, context: Json
    ) -> list[Element]:
        """Empty if the script was given no element, and so finds its own."""
        element = await self._to_element(session, await self._ask(session, question, context))
        return [element] if element else []

    async def _look_at_node(self, session: str, params: Json) -> list[Element]:
        if "objectId" in params:
            handle = {"objectId": params["objectId"]}
        else:
            handle = await self._resolve(session, params)
        return await self._look_for_script(session, {}, handle | {"arguments": [handle]})

    async def _look_for_input(self, session: str, question: Question) -> list[Element | None]:
        """Follow the point or the focus into what a page's script cannot enter."""
        root: Json = {}
        host: list[Json] = []
        for _ in range(MAX_DEPTH):
            values = await self._ask(session, question, root)
            answer = parse_answer(values[0]["value"])
            if not answer.element and not answer.frame:  # The focus may be on a shadow host itself.
                return [await self._to_element(session, host) if host else None]
            hit = values[2]["value"]
            is_new_host = not host or host[2]["value"]["backendNodeId"] != hit["backendNodeId"]
            may_be_closed = hit.get("shadowRoot") and hit["localName"] not in FIELD_TAGS
            inner = None
            if answer.frame or (may_be_closed and is_new_host):
                inner = await self._enter(session, hit["backendNodeId"])
            if not inner:
                return [await self._to_element(session, values)]
            session, root = inner
            question = answer.inner_question
            host = [] if answer.frame else values
        return [None]

    async def _enter(self, session: str, node_id: int) -> tuple[str, Json] | None:
        """The session and the root object of what is inside a node, if anything is."""
        described = await self._client.call(
            "DOM.describeNode", session, backendNodeId=node_id, pierce=True, depth=0
        )
        node = described["node"]
        for shadow_root in node.get("shadowRoots", ()):
            if shadow_root["shadowRootType"] == "closed":
                return session, await self._resolve(session, shadow_root)
        if "contentDocument" in node:
            return session, await self._resolve(session, node["contentDocument"])
        if "frameId" in node:
            return await self._find_frame_session(session, node["frameId"]), {}
        return None

    async def _find_frame_session(self, parent_session: str, frame_id: str) -> str:
        is_nested = self._router.is_nested
        for session, target in self._targets.items():
            # How to reach the child of a nested session is not known until it has been used.
            if target.id == frame_id and (is_nested(session) or not is_nested(parent_session)):
                return session
        # Chromium makes a frame a target only once it is asked for the list.
        self._client.call("Target.getTargets", parent_session)
        self._attaching.add(frame_id)
        attaching = self._client.call(
            "Target.attachToTarget", parent_session, targetId=frame_id, flatten=True
        )
        attaching.add_done_callback(lambda _: self._attaching.discard(frame_id))
        # Even after our deadline, the event that comes of this must be known as ours.
        return str((await asyncio.shield(attaching))["sessionId"])

    async def _resolve(self, session: str, node: Json) -> Json:
        key = "backendNodeId" if "backendNodeId" in node else "nodeId"
        resolved = await self._client.call(
            "DOM.resolveNode", session, objectGroup=_OBJECT_GROUP, **{key: node[key]}
        )
        return {"objectId": resolved["object"]["objectId"]}

    async def _ask(self, session: str, question: Question, context: Json) -> list[Json]:
        """Run the script, on an object or in a context. Nodes come back with their backend ids."""
        question = question | {"nodes": True}
        params = {key: context[key] for key in _CONTEXT_KEYS if key in context}
        if "objectId" in params or "executionContextId" in params or "arguments" in context:
            method = "Runtime.callFunctionOn"
            arguments = [{"value": question}, *context.get("arguments", ())]
            params |= {"functionDeclaration": SCRIPT, "arguments": arguments}
        else:
            method = "Runtime.evaluate"
            params["expression"] = f"({SCRIPT})({dumps(question)})"
        asked = self._client.call(
            method,
            session,
            silent=True,
            objectGroup=_OBJECT_GROUP,
            serializationOptions={"serialization": "deep", "maxDepth": 1},
            **params,
        )
        self._client.call("Runtime.releaseObjectGroup", session, objectGroup=_OBJECT_GROUP)
        values: list[Json] = (await asked)["result"]["deepSerializedValue"]["value"]
        # A node that is in the list twice is written out once.
        nodes = {it.get("weakLocalObjectReference"): it for it in values if "value" in it}
        return [
            it if "value" in it else nodes.get(it.get("weakLocalObjectReference", -1), it)
            for it in values
        ]

    async def _to_element(self, session: str, values: list[Json]) -> Element | None:
        element = parse_answer(values[0]["value"]).element
        if not element:
            return None
        node_id = values[1]["value"]["backendNodeId"]
        box = element.box or await self._measure(session, node_id)
        return replace(element, id=str(node_id), box=box)

    async def _measure(self, session: str, node_id: int) -> Box | None:
        """The box of a node in a frame of another origin, which cannot know where it is itself."""
        quads = await self._client.call("DOM.getContentQuads", session, backendNodeId=node_id)
        corners = [number for quad in quads["quads"] for number in quad]
        if not corners:
            return None
        xs, ys = corners[::2], corners[1::2]
        x, y = min(xs), min(ys)
        while (target := self._targets.get(session)) and target.type == "iframe":
            session = target.parent_session
            parent = self._targets.get(session)
            if not parent and session != self._tab_session:
                return None
            owner = await self._client.call("DOM.getFrameOwner", session, frameId=target.id)
            frame = await self._client.call(
                "DOM.getBoxModel", session, backendNodeId=owner["backendNodeId"]
            )
            x, y = x + frame["model"]["content"][0], y + frame["model"]["content"][1]
        return Box(round(x), round(y), round(max(xs) - min(xs)), round(max(ys) - min(ys)))


def _input_question(method: str, params: Json) -> Question | None:
    """What to ask before an input command. None for one that is no effect, or only ends one."""
    match method, params.get("type"):
        case ("Input.dispatchMouseEvent", "mousePressed") | ("Input.synthesizeTapGesture", _):
            return {"point": [params["x"], params["y"]]}
        case "Input.dispatchTouchEvent", "touchStart":
            return {"point": [params["touchPoints"][0]["x"], params["touchPoints"][0]["y"]]}
        case "Input.dispatchKeyEvent", "keyDown" | "rawKeyDown" | "char":
            return None if params.get("key") in MODIFIERS else FOCUS
        case "Input.insertText", _:
            return FOCUS
    return None
