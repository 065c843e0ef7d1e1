"""What the traffic has shown of each element: how it was found, and what was asked about it."""

import re
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from stillframe._core.evidence.base.bounded_dict import BoundedDict
from stillframe._core.evidence.datamodel.events import Element
from stillframe._core.evidence.dialects.page.markup import element_from_selector, element_from_tag

_REFERENCE_KEY = "element-6066-11e4-a52e-4f735466cecf"
_MAX_ELEMENTS = 50_000
# A longer selector was made by a library, and tells a reader nothing.
_MAX_SELECTOR_LENGTH = 100
_MAX_TEXT_LENGTH = 1000
_NAMING_ATTRIBUTES = ("type", "role", "href", "aria-label", "alt", "placeholder", "title", "name")
# XPath 1.0 has no other way to ignore case than `translate(., 'ABC', 'abc')`.
_TRANSLATE_ARGUMENTS = re.compile(r", ?'[^']*', ?'[^']*'\)")
_XPATH_TEXT = re.compile(r"""(?:text\(\)|[(\[]\.)\)* ?[=,] ?(['"])(.+?)\1""")


@dataclass(slots=True)
class FoundElement:
    """An element, with the answers to what the agent has asked about it."""

    id: str
    """The selector that found it, where that is short, or else the driver's reference."""
    tag: str = ""
    text: str = ""
    attributes: dict[str, str] = field(default_factory=dict)
    role: str = ""
    label: str = ""
    """The accessible name. This and `role` are as the browser computed them."""
    may_be_password: bool = False
    """A selector that found it speaks of passwords."""

    def set_text(self, text: str) -> None:
        self.text = text[:_MAX_TEXT_LENGTH]

    def set_attribute(self, name: str, value: Any) -> None:
        if name in _NAMING_ATTRIBUTES and isinstance(value, str):
            self.attributes[name] = value

    def to_element(self) -> Element:
        guess = element_from_tag(self.id, self.tag, self.attributes, self.text)
        name = self.label or guess.name
        # An input's role depends on its type. A role alone would also hide the selector.
        can_guess_role = name and (self.tag != "input" or "type" in self.attributes)
        return replace(
            guess,
            role=self.role or (guess.role if can_guess_role else ""),
            name=name,
            secret=self.may_be_password or self.attributes.get("type", "").lower() == "password",
        )


class FoundElements(BoundedDict[str, FoundElement]):
    """By the driver's reference, which no other element of the session ever has."""

    def __init__(self) -> None:
        super().__init__(_MAX_ELEMENTS)

    def get_or_create(self, reference: str) -> FoundElement:
        found = self[reference] = self.get(reference) or FoundElement(reference)
        return found

    def add_matches(self, strategy: str, selector: str, parent: str, matches: Any) -> None:
        """Note the result of a find. `parent` is the reference within which it looked, if any."""
        path = f"{self.get_or_create(parent).id} {selector}" if parent else selector
        is_short = len(path) <= _MAX_SELECTOR_LENGTH
        text = _text_in_xpath(selector) if strategy == "xpath" and not is_short else ""
        may_be_password = element_from_selector(selector).secret
        references = list_references(matches)
        for number, reference in enumerate(references, 1):
            found = self.get_or_create(reference)
            found.may_be_password |= may_be_password
            found.text = found.text or text
            if is_short and found.id == reference:
                found.id = f"{path} (number {number})" if len(references) > 1 else path
            if strategy == "tag name":
                found.tag = selector.lower()
            elif strategy in ("link text", "partial link text"):
                found.tag = "a"
                found.text = found.text or selector


def list_references(value: Any) -> list[str]:
    """The reference of an element, or those of the elements in a list."""
    items = value if isinstance(value, list) else [value]
    return [
        item[_REFERENCE_KEY] for item in items if isinstance(item, dict) and _REFERENCE_KEY in item
    ]


def _text_in_xpath(xpath: str) -> str:
    """The text that an XPath looks for. Empty unless there is just one."""
    texts = {text for _, text in _XPATH_TEXT.findall(_TRANSLATE_ARGUMENTS.sub(")", xpath))}
    return texts.pop() if len(texts) == 1 else ""
