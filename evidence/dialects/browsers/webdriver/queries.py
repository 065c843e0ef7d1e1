"""Reads the commands that look at a page: snapshots, and answers that name an element or a page."""

from collections.abc import Callable, Iterator
from typing import Any

from stillframe._core.evidence.datamodel.events import Image, Snapshot
from stillframe._core.evidence.dialects.browsers.webdriver.elements import list_references
from stillframe._core.evidence.dialects.browsers.webdriver.session import Session, SessionCall
from stillframe._core.evidence.dialects.page.scripts import snapshot_from_text

_CONTENT_PROPERTIES = ("innerText", "textContent", "innerHTML", "outerHTML")


def read_source(call: SessionCall) -> Iterator[Snapshot]:
    yield call.session.page.add_snapshot(snapshot_from_text(call.command.name, call.value or ""))


def read_screenshot(call: SessionCall) -> Iterator[Snapshot]:
    image = Image(url=f"data:image/png;base64,{call.value}") if call.value else None
    yield call.session.page.add_snapshot(Snapshot(how=call.command.name, image=image))


def read_element_text(call: SessionCall) -> Iterator[Snapshot]:
    text = call.value or ""
    if text:
        call.found.set_text(text)
    yield call.session.page.add_snapshot(Snapshot(how=call.command.name, text=text))


def read_alert_text(call: SessionCall) -> Iterator[Snapshot]:
    # Clients learn whether an alert is open by asking for its text, so a failure means nothing.
    if call.value:
        yield call.session.page.add_snapshot(Snapshot(how=call.command.name, text=call.value))


def read_attribute(call: SessionCall) -> Iterator[Snapshot]:
    command = call.command
    return read_attribute_value(call.session, command.reference, command.attribute, call.value)


def read_attribute_value(
    session: Session, reference: str, name: str, value: Any
) -> Iterator[Snapshot]:
    """An attribute or a property is a snapshot only if it is the element's content."""
    session.elements.get_or_create(reference).set_attribute(name, value)
    if name in _CONTENT_PROPERTIES and isinstance(value, str):
        yield session.page.add_snapshot(snapshot_from_text(name, value))


def _track_find(call: SessionCall) -> None:
    strategy, selector = call.params["using"], call.params["value"]
    call.session.elements.add_matches(strategy, selector, call.command.reference, call.value)


def _track_focus(call: SessionCall) -> None:
    for reference in list_references(call.value):
        call.session.page.focused = call.session.element(reference)


def _track_tag(call: SessionCall) -> None:
    call.found.tag = call.value.lower()


def _track_role(call: SessionCall) -> None:
    call.found.role = call.value


def _track_label(call: SessionCall) -> None:
    call.found.label = call.value


def _track_url(call: SessionCall) -> None:
    call.session.page.update_url(call.value)


def _track_title(call: SessionCall) -> None:
    call.session.page.title = call.value


def _track_window(call: SessionCall) -> None:
    call.session.window = call.value


TRACKERS: dict[str, Callable[[SessionCall], None]] = {
    "GET /element/active": _track_focus,
    "GET /element/computedlabel": _track_label,
    "GET /element/computedrole": _track_role,
    "GET /element/name": _track_tag,
    "GET /title": _track_title,
    "GET /url": _track_url,
    "GET /window": _track_window,
    "POST /element": _track_find,
    "POST /element/element": _track_find,
    "POST /element/elements": _track_find,
    "POST /elements": _track_find,
    "POST /shadow/element": _track_find,
    "POST /shadow/elements": _track_find,
}
"""The commands that give no event, but whose answers explain later events."""
