"""CDP's commands on nodes and scripts. Most give no event, but they say which node is which."""

from collections.abc import Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Event
from stillframe._core.evidence.dialects.browsers import dom, markup, playwright, scripts
from stillframe._core.evidence.dialects.browsers.page import Box, Page
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.payloads import Json


def _node(page: Page, params: Json) -> str:
    """The node that a command names, by its backend id where that is known."""
    if "backendNodeId" in params:
        return str(params["backendNodeId"])
    handle = params.get("objectId") or params.get("nodeId", "")
    return page.nodes.get(handle) or str(handle)


def measure(page: Page, exchange: Exchange) -> None:
    result, node = exchange.result, _node(page, exchange.params)
    for quad in [result["model"]["border"]] if "model" in result else result["quads"]:
        xs, ys = quad[::2], quad[1::2]
        page.measured.append(Box(min(xs), min(ys), max(xs), max(ys), node))


def locate(page: Page, exchange: Exchange) -> None:
    node = _node(page, exchange.result)
    page.measured.append(Box.sized(node, exchange.params["x"], exchange.params["y"]))


def focus(page: Page, exchange: Exchange) -> None:
    page.tab.focus = page.element(_node(page, exchange.params))


def resolve(page: Page, exchange: Exchange) -> None:
    page.nodes[exchange.result["object"]["objectId"]] = _node(page, exchange.params)


def request(page: Page, exchange: Exchange) -> None:
    page.nodes.setdefault(exchange.result["nodeId"], _node(page, exchange.params))


def push(page: Page, exchange: Exchange) -> None:
    for id, node in zip(exchange.result["nodeIds"], exchange.params["backendNodeIds"], strict=True):
        page.nodes[id] = str(node)


def describe(page: Page, exchange: Exchange) -> None:
    node = exchange.result["node"]
    id = str(node["backendNodeId"])
    if (handle := exchange.params.get("objectId")) and page.knows(_node(page, exchange.params)):
        known = page.element(_node(page, exchange.params))
        page.learn([replace(known, id=id)] if known else [])
    if handle:
        page.nodes[handle] = id
    dom.from_nodes(page, [node | {"documentURL": None}])


def children(page: Page, exchange: Exchange) -> None:
    dom.from_nodes(page, exchange.params["nodes"])


def upload(page: Page, exchange: Exchange) -> Iterator[Event]:
    element = page.element(_node(page, exchange.params))
    yield Effect(action="upload", element=element, value=", ".join(exchange.params["files"]))


def script(page: Page, exchange: Exchange) -> Iterator[Event]:
    params, returned = exchange.params, exchange.result.get("result", {})
    if returned.get("subtype") == "node" and "objectId" in returned:
        page.nodes[returned["objectId"]] = returned["objectId"]
        if described := returned.get("description", ""):  # Such as `input#pass.wide`.
            page.learn([replace(markup.selected(described), id=returned["objectId"])])
    source = params.get("expression") or params.get("functionDeclaration", "")
    arguments = params.get("arguments", ())
    handles = [params.get("objectId"), *(argument.get("objectId") for argument in arguments)]
    thrown = exchange.result.get("exceptionDetails")
    yield from playwright.read(
        page,
        scripts.Script(
            how=exchange.method,
            source=source,
            arguments=[argument.get("value") for argument in arguments],
            node=next(filter(None, map(page.nodes.get, handles)), None),
            value=returned.get("value"),
            error=_thrown(thrown) if thrown else exchange.error,
        ),
    )


def _thrown(details: Json) -> str:
    description: str = details.get("exception", {}).get("description") or details["text"]
    return description.partition("\n")[0]
