"""An element's role and name, as far as its tag and attributes tell."""

import re
from collections.abc import Mapping

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.events import Element

FIELDS = ("input", "textarea", "select")
_TAG_ROLES = {
    "a": "link",
    "button": "button",
    "summary": "button",
    "select": "combobox",
    "option": "option",
    "textarea": "textbox",
    "img": "image",
} | {f"h{level}": "heading" for level in range(1, 7)}
_INPUT_ROLES = {
    "checkbox": "checkbox",
    "radio": "radio",
    "range": "slider",
    "number": "spinbutton",
    "search": "searchbox",
} | dict.fromkeys(["button", "submit", "reset", "image", "file"], "button")
_ACTIVE = frozenset(["role", "onclick", "contenteditable", "aria-label"])
_PASSWORD = re.compile(r"pass(word|code|phrase|wd)", re.IGNORECASE)


def is_notable(tag: str, attributes: Mapping[str, str]) -> bool:
    """Whether an element has a role of its own, or can be acted on."""
    if tag == "input":
        return attributes.get("type") != "hidden"
    return tag in _TAG_ROLES or not _ACTIVE.isdisjoint(attributes)


def element(
    id: str, tag: str, attributes: Mapping[str, str], text: str = "", label: str = ""
) -> Element:
    kind = attributes.get("type", "").lower()
    role = _INPUT_ROLES.get(kind, "textbox") if tag == "input" else _TAG_ROLES.get(tag, tag)
    if tag in FIELDS:
        # What a field holds is not its name, and may be a secret.
        text = attributes.get("value", "") if role == "button" else ""
    hints = [attributes.get(key, "") for key in ("alt", "placeholder", "title", "name")]
    name = next(filter(str.strip, [attributes.get("aria-label", ""), text, label, *hints]), "")
    return Element(
        id=id,
        role=attributes.get("role") or role,
        name=one_line(name, 200),
        url=attributes.get("href"),
        secret=tag == "input" and kind == "password",
    )


def accessible(id: str, role: str, name: str, value: str = "", url: str | None = None) -> Element:
    """Accessibility trees do not mark a password field. Its masked value or its name may."""
    secret = role == "textbox" and bool(_PASSWORD.search(name) or (value and not value.strip("•")))
    return Element(id=id, role=role, name=name, url=url, secret=secret)


def selected(selector: str) -> Element:
    """An element that is known only by the selector or the words that found it."""
    return Element(id=selector, secret=bool(_PASSWORD.search(selector)))


def line(element: Element, depth: int, value: str = "") -> str:
    """One line of a tree's outline."""
    return "  " * depth + str(element) + (f": {value}" if value else "")
