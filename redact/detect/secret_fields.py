"""Tells which fields are secret, by what the page marks and by their names, and what they hold."""

import html
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import parse_qsl

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.dialects.page.markup import is_secret_field
from stillframe._core.evidence.seal.values import JsonObject
from stillframe._core.redact.apply.secret_search import Secret
from stillframe._core.redact.detect.plausibility import is_placeholder
from stillframe._core.redact.detect.service_calls import ServiceCall, collect

SECRET_NAME = re.compile(
    r"(?i)pass(?:word|code|phrase|wd|wort)|(?<![a-z])(?:pin|t?otp|pwd|cv[cv]2?|csc|2fa|mfa)(?![a-z])"
    r"|one.time.(?:code|pin)|card.?(?:number|num\b|no\b)|cc.?num|digit.(?:\d|code)"
    r"|(?:verification|security|authenticat\w+|two.factor|sms|recovery|backup|access|login).?code"
    r"|secret(?![a-z])|api.?key|(?<![a-z])token(?![a-z])"
    r"|contraseña|mot de passe|senha|wachtwoord|пароль|密码|密碼|验证码|パスワード|비밀번호"
)
"""What a secret field is called, where nothing but its label or its selector is known."""

_CSRF_NAME = re.compile(
    r"(?i)(?!.*(?:param|header|name))(?:.*(?:[cx]srf|token|nonce|sess|form_key))"
)
_CARD_NUMBER = re.compile(r"(?:\d[ -]?){13,19}")
# A field and what it holds, as the accessibility trees of Playwright, Chrome DevTools and
# BrowserGym have it.
_LISTED_FIELD = re.compile(
    r"""textbox (["'])(?P<name>.{1,200}?)\1(?:(?: \[[^\]\n]*\])*:"""
    r"""(?:\n *- /placeholder: .*\n *- text:)? (?P<plain>.+)"""
    r"""|[^\n]{0,200}? value=(["'])(?P<quoted>.+?)\4(?![^\s,]))"""
)
_TAG = re.compile(r"""<((?i:input|meta))\s((?:[^<>"']++|"[^"]{0,4096}+"|'[^']{0,4096}+'){0,99}+)""")
_ATTRIBUTE = re.compile(r"""([\w-]{1,40})=(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
# A listing of elements for a model leaves out the quotes, even around several words.
_LISTED_VALUE = re.compile(r"""\bvalue=([^\s"'][^\n]{0,200}?)(?: [\w-]+=[^\n]*)? /$""")
_DOM_MARKS = re.compile(rb"password|one-time-code|cc-|text-security|[cCxX][sS][rR][fF]|[tT]oken")
# One or two characters would be hidden all over the run.
_MIN_LENGTH = 3


class SecretFields:
    """The secret fields of one run. A field that was secret once stays so, as after "Show"."""

    def __init__(self) -> None:
        self._names: set[str] = set()
        self._nameless_boxes: set[tuple[int, ...]] = set()
        self._values: set[Secret] = set()
        self._listed: set[tuple[str, str]] = set()
        """The name and the value of each field that a page's text lists."""
        self._form_names: set[str] = set()
        """The names under which a form sends its secret fields."""

    def add_element(self, element: JsonObject) -> None:
        if element.get("secret") and element.get("name"):
            self._names.add(element["name"])
        elif element.get("secret") and element.get("box"):
            self._nameless_boxes.add(tuple(element["box"]))

    def add_look(self, look: JsonObject) -> None:
        """What the recorder saw for itself."""
        for element in look.get("fields", ()):
            self.add_element(element)
        self._values.update(map(to_secret, look.get("values", ())))

    def add_text(self, text: str) -> None:
        for field in _LISTED_FIELD.finditer(text) if "textbox " in text else ():
            value = field["quoted"] or field["plain"]
            unquoted = jsontext.try_loads(value) if value.startswith('"') else None
            self._listed.add((field["name"], unquoted if type(unquoted) is str else value))

    def add_call(self, call: ServiceCall) -> None:
        data = call.params if call.is_event else call.result
        if call.method.startswith(("GET ", "POST ", "PUT ", "PATCH ")):
            self._add_page_call(call)
        # The DOM, as CDP and BiDi give it.
        if b'"attributes"' in data and _DOM_MARKS.search(data):
            with suppress(LookupError, TypeError, AttributeError):  # It is not what it looks like.
                for tag, attributes in _list_tags(jsontext.try_loads(data)):
                    self._values.update(find_marked_value(tag.lower(), attributes))

    def _add_page_call(self, call: ServiceCall) -> None:
        """A HAR has no typing, but it has the page with the form and what the form sent."""
        if b"<input" in call.result:
            for tag, attributes in parse_tags(call.result.decode(errors="replace")):
                if is_secret_field(tag, attributes):
                    self._form_names.update(filter(None, map(attributes.get, ("name", "id"))))
        if self._form_names:
            fields = [
                *call.parse_params().items(),
                *parse_qsl(call.params.decode(errors="replace")),
            ]
            fields += parse_qsl(call.method.partition("?")[2])
            sent = (it for name, it in fields if name in self._form_names and type(it) is str)
            self._values.update(map(to_secret, sent))

    def is_secret(self, element: JsonObject) -> bool:
        name, role = element.get("name") or "", element.get("role") or ""
        if element.get("secret") or name in self._names:
            return True
        if not name and tuple(element.get("box") or ()) in self._nameless_boxes:
            return True
        # Without a role, the id is the selector or the words that found the element.
        return bool(SECRET_NAME.search(name if role else f"{name} {element.get('id')}"))

    def find_values(self) -> set[Secret]:
        """What the fields held, whoever put it there."""
        listed = (value for name, value in self._listed if self.is_secret({"name": name}))
        return {it for it in (*self._values, *map(to_secret, listed)) if is_field_value(it.value)}


def to_secret(value: str) -> Secret:
    """A card number is hidden however its digits are grouped."""
    return Secret("CARD" if _CARD_NUMBER.fullmatch(value) else "PASSWORD", value)


def is_field_value(value: str) -> bool:
    """Whether it is neither too short to search for, nor dots or another placeholder."""
    is_long = len(value) > _MIN_LENGTH or (len(value) == _MIN_LENGTH and value.isdigit())
    return is_long and not is_placeholder(value)


def parse_tags(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Each input and meta in a page's source, or in a listing of its elements."""
    for tag, written in _TAG.findall(text):
        pairs = _ATTRIBUTE.findall(written)
        if unquoted := _LISTED_VALUE.search(written):
            pairs.append(("value", unquoted[1]))
        yield tag.lower(), {name.lower(): html.unescape("".join(value)) for name, *value in pairs}


def find_marked_value(tag: str, attributes: Mapping[str, str]) -> Iterator[Secret]:
    """The value of a tag that is a secret field, or that carries a CSRF token."""
    value = attributes.get("content" if tag == "meta" else "value", "")
    if tag == "meta" or (tag == "input" and attributes.get("type", "").lower() == "hidden"):
        name = attributes.get("name") or attributes.get("id", "")
        if _CSRF_NAME.match(name) and re.fullmatch(r"[^\s{}]{8,}", value):
            yield Secret("KEY", value)
    elif is_secret_field(tag, attributes) and is_field_value(value):
        yield to_secret(value)


def _list_tags(result: JsonObject) -> Iterator[tuple[str, dict[str, str]]]:
    if "documents" not in result:
        for node in collect(result)[1]:
            if attributes := node.get("attributes"):
                is_flat = type(attributes) is list
                pairs = (
                    zip(attributes[::2], attributes[1::2], strict=False) if is_flat else attributes
                )
                yield node.get("localName") or node.get("nodeName", ""), dict(pairs)
        return
    strings = [*result["strings"], ""]  # CDP's index for no string is -1.
    for nodes in (document["nodes"] for document in result["documents"]):
        inputs = nodes.get("inputValue", {"index": [], "value": []})
        held = dict(zip(inputs["index"], inputs["value"], strict=False))
        for index, (name, keys) in enumerate(
            zip(nodes["nodeName"], nodes["attributes"], strict=False)
        ):
            if strings[name] in ("INPUT", "META"):
                texts = [strings[key] for key in keys]
                attributes = dict(zip(texts[::2], texts[1::2], strict=False))
                yield strings[name], attributes
                yield strings[name], attributes | {"value": strings[held.get(index, -1)]}
