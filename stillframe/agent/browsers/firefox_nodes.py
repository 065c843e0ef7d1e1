"""Firefox's documents. BiDi gives no accessibility tree, so roles and names come from the markup.

No script can enter a closed shadow root. BiDi lists the nodes in one, and a script that is handed
those nodes can then measure them.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

from stillframe.agent.browsers.base import STYLES, Box, Document, Handle, Node
from stillframe.agent.errors import Stale
from stillframe.agent.net import Json

Call = Callable[..., Json]
_MEASURE = Path(__file__).with_name("measure.js").read_text(encoding="utf-8")
_ELEMENT, _TEXT = 1, 3
_UNDRAWN = ("head", "script", "style", "template", "noscript")
_FIELDS = ("textbox", "searchbox")
_ROLES = {"button": "button", "summary": "button", "select": "combobox", "textarea": "textbox"}
_ROLES |= {"img": "image", "nav": "navigation", "main": "main", "aside": "complementary"}
_ROLES |= {"footer": "contentinfo"} | {f"h{level}": "heading" for level in range(1, 7)}
_INPUT_ROLES = {"search": "searchbox", "checkbox": "checkbox", "radio": "radio", "range": "slider"}
_INPUT_ROLES |= dict.fromkeys(["button", "submit", "reset", "image", "file"], "button")


def read(call: Call, context: str) -> Document:
    roots = call(
        "browsingContext.locateNodes",
        context=context,
        locator={"type": "css", "value": ":root"},
        serializationOptions={"maxDomDepth": None, "includeShadowTree": "all"},
    )["nodes"]
    nodes = _flattened(context, roots)
    handles = [{"sharedId": node.handle.node} for node in nodes]
    reply = call(
        "script.callFunction",
        functionDeclaration=_MEASURE,
        arguments=[
            {"type": "array", "value": handles},
            {"type": "string", "value": " ".join(STYLES)},
        ],
        target={"context": context},
        awaitPromise=False,
    )
    if reply["type"] != "success":
        raise Stale("The page changed while it was read.")
    facts, *windows = reply["result"]["value"]
    url, base, rows = json.loads(facts["value"])
    for node, row in zip(nodes, rows, strict=True):
        if row:
            box, styles, node.value = row
            node.box, node.style = Box(*box), dict(zip(STYLES, styles, strict=False))
    frames = (node for node in nodes if node.tag in ("iframe", "frame"))
    for frame, window in zip(frames, windows, strict=True):
        if window["type"] == "window":
            frame.content = partial(read, call, window["value"]["context"])
    _describe(nodes, base)
    return Document(url, nodes)


def _flattened(context: str, roots: list[Json]) -> list[Node]:
    nodes: list[Node] = []
    stack: list[tuple[Json, int, tuple[Json, ...]]] = [(root, -1, ()) for root in roots]
    while stack:
        remote, parent, hosts = stack.pop()
        value, handle = remote["value"], Handle(context, remote["sharedId"])
        tag, attributes = value.get("localName", ""), value.get("attributes", {})
        is_left_out = attributes.get("aria-hidden") == "true" or "inert" in attributes
        if value["nodeType"] == _TEXT:
            nodes.append(Node(handle=handle, parent=parent, role="text", name=value["nodeValue"]))
        elif value["nodeType"] == _ELEMENT and tag not in _UNDRAWN and not is_left_out:
            children, hosts = _drawn_in(value, hosts)
            stack += [(child, len(nodes), hosts) for child in reversed(children)]
            nodes.append(Node(handle=handle, parent=parent, tag=tag, attributes=attributes))
    return nodes


def _drawn_in(element: Json, hosts: tuple[Json, ...]) -> tuple[list[Json], tuple[Json, ...]]:
    """An element's children as drawn, and the shadow hosts around them, the innermost last."""
    if shadow := element.get("shadowRoot"):
        return shadow["value"]["children"], (*hosts, element)
    if element["localName"] == "slot" and hosts:
        name = element["attributes"].get("name", "")
        given = hosts[-1]["children"]
        if slotted := [
            c for c in given if c["value"].get("attributes", {}).get("slot", "") == name
        ]:
            return slotted, hosts[:-1]
    return [] if element["localName"] == "svg" else element.get("children", []), hosts


def _describe(nodes: list[Node], base: str) -> None:
    places = {node.attributes["id"]: at for at, node in enumerate(nodes) if "id" in node.attributes}
    labels = {
        node.attributes.get("for"): at for at, node in enumerate(nodes) if node.tag == "label"
    }
    for at, node in enumerate(nodes):
        if not node.tag or not (role := _role(node)):
            continue
        given = node.attributes
        node.role = given.get("role", role).replace("img", "image")
        node.is_editable = role in _FIELDS and "readonly" not in given
        if node.tag == "a" and "href" in given:
            with suppress(ValueError):
                address, mark, fragment = given["href"].strip().partition("#")
                # Joining drops a bare "#", which tells a scripted link from a link to this page.
                node.url = urljoin(base.partition("#")[0], address) + mark + fragment
        is_labelled = node.tag in ("input", "textarea", "select")
        label = labels.get(given.get("id", ""), _label_around(nodes, node)) if is_labelled else None
        labelled_by = (
            places[id] for id in given.get("aria-labelledby", "").split() if id in places
        )
        if role in _FIELDS and not is_labelled:
            node.value = _text(nodes, at)
        names = (
            " ".join(_text(nodes, place) for place in labelled_by),
            given.get("aria-label", ""),
            _text(nodes, label) if label is not None else "",
            given.get("value", "") if role == "button" and is_labelled else "",
            "" if role in _FIELDS or is_labelled else _text(nodes, at),
            *(given.get(key, "") for key in ("alt", "title", "placeholder", "aria-placeholder")),
        )
        node.name = next(filter(str.strip, names), "")


def _role(node: Node) -> str:
    if node.tag == "input":
        return _INPUT_ROLES.get(node.attributes.get("type", "").lower(), "textbox")
    if node.attributes.get("contenteditable", "false") != "false":
        return "textbox"
    if node.tag == "a" and "href" in node.attributes:
        return "link"
    return _ROLES.get(node.tag) or ("generic" if "role" in node.attributes else "")


def _label_around(nodes: list[Node], node: Node) -> int | None:
    while node.parent >= 0 and nodes[node.parent].tag != "label":
        node = nodes[node.parent]
    return node.parent if node.parent >= 0 else None


def _text(nodes: list[Node], at: int) -> str:
    def pieces() -> Iterator[str]:
        for place in range(at + 1, len(nodes)):
            if (node := nodes[place]).parent < at:
                return
            if node.role == "text":
                is_drawn = node.box and nodes[node.parent].style.get("visibility") != "hidden"
                yield node.name if is_drawn else " " * node.name.isspace()
            elif node.box and (node.tag in ("br", "img") or node.style["display"] != "inline"):
                yield f" {node.attributes.get('alt', '')} "

    return "".join(pieces())
