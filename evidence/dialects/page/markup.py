"""Makes an Element from a tag and its attributes, from an accessible role, or from a selector."""

import re
from collections.abc import Mapping

from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.events import Element

FIELD_TAGS = ("input", "textarea", "select")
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
_INTERACTIVE_ATTRIBUTES = frozenset(["role", "onclick", "contenteditable", "aria-label"])
_PASSWORD = re.compile(r"pass(word|code|phrase|wd)", re.IGNORECASE)
# recorder/pages/inspection/inspect.js has the same.
_SECRET_AUTOCOMPLETE = re.compile("password|one-time-code|cc-number|cc-csc")
_MASKING_STYLE = re.compile(r"text-security: *(?!none)\w")
_MAX_NAME_LENGTH = 200


def is_notable(tag: str, attributes: Mapping[str, str]) -> bool:
    """Whether an element has a role of its own, or can be acted on."""
    if tag == "input":
        return attributes.get("type") != "hidden"
    return tag in _TAG_ROLES or not _INTERACTIVE_ATTRIBUTES.isdisjoint(attributes)


def is_secret_field(tag: str, attributes: Mapping[str, str]) -> bool:
    """Whether a tag marks its field as one for a password, a one-time code or a card."""
    return tag in ("input", "textarea") and bool(
        attributes.get("type", "").lower() == "password"
        or _SECRET_AUTOCOMPLETE.search(attributes.get("autocomplete", "").lower())
        or _MASKING_STYLE.search(attributes.get("style", ""))
    )


def element_from_tag(
    id: str, tag: str, attributes: Mapping[str, str], text: str = "", label: str = ""
) -> Element:
    """Guess the role and the accessible name. `label` is the text of the element's `<label>`."""
    input_type = attributes.get("type", "").lower()
    role = _INPUT_ROLES.get(input_type, "textbox") if tag == "input" else _TAG_ROLES.get(tag, tag)
    if tag in FIELD_TAGS:
        # What a field holds is not its name, and may be a secret.
        text = attributes.get("value", "") if role == "button" else ""
    hints = [attributes.get(key, "") for key in ("alt", "placeholder", "title", "name")]
    name = next(filter(str.strip, [attributes.get("aria-label", ""), text, label, *hints]), "")
    return Element(
        id=id,
        role=attributes.get("role") or role,
        name=one_line(name, _MAX_NAME_LENGTH),
        url=attributes.get("href"),
        secret=is_secret_field(tag, attributes),
    )


def element_from_role(
    id: str, role: str, name: str, value: str = "", url: str | None = None
) -> Element:
    """An element of an accessibility tree.

    Such a tree does not mark a password field, but its name or its masked value may give it away.
    """
    secret = role == "textbox" and bool(_PASSWORD.search(name) or (value and not value.strip("•")))
    return Element(id=id, role=role, name=name, url=url, secret=secret)


def element_from_selector(selector: str) -> Element:
    """An element that is known only by the selector or the words that found it."""
    return Element(id=selector, secret=bool(_PASSWORD.search(selector)))


def format_outline_line(element: Element, depth: int, value: str = "") -> str:
    """One indented line of a tree's outline."""
    line = "  " * depth + str(element)
    return f"{line}: {value}" if value else line
