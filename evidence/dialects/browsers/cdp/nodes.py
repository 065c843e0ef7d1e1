"""Reads CDP's commands on nodes and scripts. Most give no event, but say which node is which.

CDP has three ids for a node: a backend id, a node id and an object id. Elements go by the first.
"""

from collections.abc import Callable, Iterator

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Effect, Event
from stillframe._core.evidence.dialects.browsers.cdp.snapshots import snapshot_from_nodes
from stillframe._core.evidence.dialects.exchanges import Exchange
from stillframe._core.evidence.dialects.page.markup import element_from_selector
from stillframe._core.evidence.dialects.page.playwright import read_any_script
from stillframe._core.evidence.dialects.page.scripts import ScriptCall
from stillframe._core.evidence.dialects.page.state import NodeBox, PageState
from stillframe._core.evidence.dialects.payloads import Json


def _find_node(page: PageState, fields: Json) -> str:
    """The node that a command or a result names, by its backend id where that is known."""
    if "backendNodeId" in fields:
        return str(fields["backendNodeId"])
    handle = fields.get("objectId") or fields.get("nodeId", "")
    return page.nodes_by_handle.get(handle) or str(handle)


def _track_box(page: PageState, exchange: Exchange) -> None:
    result = exchange.result
    node = _find_node(page, exchange.params)
    quads = [result["model"]["border"]] if "model" in result else result["quads"]
    for quad in quads:
        xs, ys = quad[::2], quad[1::2]
        page.measured_boxes.append(NodeBox(min(xs), min(ys), max(xs), max(ys), node))


def _track_node_for_location(page: PageState, exchange: Exchange) -> None:
    node = _find_node(page, exchange.result)
    page.measured_boxes.append(NodeBox.at(node, exchange.params["x"], exchange.params["y"]))


def _track_focus(page: PageState, exchange: Exchange) -> None:
    page.tab.focused = page.element(_find_node(page, exchange.params))


def _track_resolve_node(page: PageState, exchange: Exchange) -> None:
    page.nodes_by_handle[exchange.result["object"]["objectId"]] = _find_node(page, exchange.params)


def _track_request_node(page: PageState, exchange: Exchange) -> None:
    page.nodes_by_handle.setdefault(exchange.result["nodeId"], _find_node(page, exchange.params))


def _track_pushed_nodes(page: PageState, exchange: Exchange) -> None:
    pairs = zip(exchange.result["nodeIds"], exchange.params["backendNodeIds"], strict=True)
    for node_id, backend_id in pairs:
        page.nodes_by_handle[node_id] = str(backend_id)


def _track_describe_node(page: PageState, exchange: Exchange) -> None:
    node = exchange.result["node"]
    backend_id = str(node["backendNodeId"])
    if object_id := exchange.params.get("objectId"):
        known_as = _find_node(page, exchange.params)
        if page.has_element(known_as) and (element := page.element(known_as)):
            page.add_elements([replace(element, id=backend_id)])
        page.nodes_by_handle[object_id] = backend_id
    # The node may be a frame's document, whose address is not the page's.
    snapshot_from_nodes(page, [node | {"documentURL": None}])


def _track_child_nodes(page: PageState, exchange: Exchange) -> None:
    snapshot_from_nodes(page, exchange.params["nodes"])


def _read_upload(page: PageState, exchange: Exchange) -> Iterator[Event]:
    element = page.element(_find_node(page, exchange.params))
    yield Effect(action="upload", element=element, value=", ".join(exchange.params["files"]))


def _read_script(page: PageState, exchange: Exchange) -> Iterator[Event]:
    params = exchange.params
    returned = exchange.result.get("result", {})
    if returned.get("subtype") == "node" and "objectId" in returned:
        object_id = returned["objectId"]
        page.nodes_by_handle[object_id] = object_id
        if description := returned.get("description"):  # Such as `input#pass.wide`.
            page.add_elements([replace(element_from_selector(description), id=object_id)])
    arguments = params.get("arguments", ())
    handles = [params.get("objectId"), *(argument.get("objectId") for argument in arguments)]
    exception = exchange.result.get("exceptionDetails")
    script = ScriptCall(
        how=exchange.method,
        source=params.get("expression") or params.get("functionDeclaration", ""),
        arguments=[argument.get("value") for argument in arguments],
        node=next(filter(None, map(page.nodes_by_handle.get, handles)), None),
        result=returned.get("value"),
        error=_exception_message(exception) if exception else exchange.error,
    )
    yield from read_any_script(page, script)


def _exception_message(details: Json) -> str:
    description: str = details.get("exception", {}).get("description") or details["text"]
    return description.partition("\n")[0]


NODE_HANDLERS = {
    "DOM.setFileInputFiles": _read_upload,
    "Runtime.callFunctionOn": _read_script,
    "Runtime.evaluate": _read_script,
}
NODE_TRACKERS: dict[str, Callable[[PageState, Exchange], None]] = {
    "DOM.describeNode": _track_describe_node,
    "DOM.focus": _track_focus,
    "DOM.getBoxModel": _track_box,
    "DOM.getContentQuads": _track_box,
    "DOM.getNodeForLocation": _track_node_for_location,
    "DOM.pushNodesByBackendIdsToFrontend": _track_pushed_nodes,
    "DOM.requestNode": _track_request_node,
    "DOM.resolveNode": _track_resolve_node,
    "DOM.scrollIntoViewIfNeeded": lambda page, _: page.forget_positions(),
    "DOM.setChildNodes": _track_child_nodes,
}
