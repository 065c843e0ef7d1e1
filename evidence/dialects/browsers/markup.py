"""An element's role and name, as far as its tag and attributes tell."""

from collections.abc import Mapping

from evidence.events import Element
from evidence.text import one_line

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
_FIELDS = ("input", "textarea", "select")


def is_notable(tag: str, attributes: Mapping[str, str]) -> bool:
    """Whether an element has a role of its own, or can be acted on."""
    if tag == "input":
        return attributes.get("type") != "hidden"
    return tag in _TAG_ROLES or any(
        name in attributes for name in ("role", "onclick", "contenteditable", "aria-label")
    )


def element(id: str, tag: str, attributes: Mapping[str, str], text: str = "") -> Element:
    kind = attributes.get("type", "").lower()
    role = _INPUT_ROLES.get(kind, "textbox") if tag == "input" else _TAG_ROLES.get(tag, tag)
    if tag in _FIELDS:
        # What a field holds is not its name, and may be a secret.
        text = attributes.get("value", "") if role == "button" else ""
    names = [attributes.get(key, "") for key in ("alt", "placeholder", "title", "name")]
    name = next(filter(str.strip, [attributes.get("aria-label", ""), text, *names]), "")
    return Element(
        id=id,
        role=attributes.get("role") or role,
        name=one_line(name, 200) or (attributes.get("id", "") if tag in _FIELDS else ""),
        url=attributes.get("href"),
        secret=tag == "input" and kind == "password",
    )
