"""The fields of a query or a form, as the lines of a request's key."""

import json
import re
from email.message import Message
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

# Clients label any body as a form by default, so it must look like one too.
_URLENCODED = re.compile(rb"[^\s=&]+=[^\s&]*+(?:&[^\s&]*+)*+")
_UNSAFE_IN_VALUES = re.compile(r'["\\\x00-\x1f\udc80-\udcff]')
_UNSAFE_IN_NAMES = re.compile(f"[=;]|{_UNSAFE_IN_VALUES.pattern}")


class Field(NamedTuple):
    name: str
    value: str | None
    """None for a name with no `=`."""
    attributes: tuple[tuple[str, str], ...] = ()
    """Of a part of a multipart form: its file name, and its other headers."""

    def lines(self, mark: str) -> list[str]:
        """Each starts with `mark`. A value is spelt as it would be in a JSON body."""
        name = mark + _escape(self.name, _UNSAFE_IN_NAMES)
        lines = [f"{name};{key}={_escape(text)}" for key, text in self.attributes]
        return [*lines, name if self.value is None else f"{name}={_escape(self.value)}"]


def in_any_order(fields: list[Field]) -> list[Field]:
    """Sorted by name. A repeated name keeps its order, as do the members of a `rows[][id]` list."""
    return sorted(fields, key=lambda field: field.name.partition("[]")[0])


def parse_urlencoded(text: bytes) -> list[Field]:
    """Not `parse_qsl`, to which `a` and `a=` are the same."""
    pairs = (pair.partition(b"=") for pair in text.split(b"&") if pair)
    return [Field(_unquote(name), _unquote(value) if sign else None) for name, sign, value in pairs]


def parse_form(body: bytes, content_type: str) -> tuple[str, list[Field]] | None:
    """The encoding and the fields of a form. None if the body is no form, or a broken one."""
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == "application/x-www-form-urlencoded" and _URLENCODED.fullmatch(body):
        return "urlencoded", parse_urlencoded(body)
    if media_type == "multipart/form-data" and (fields := _parse_multipart(body, content_type)):
        return "multipart", fields
    return None


class _FlatMessage(Message):
    """An uploaded file is bytes, even if it is an e-mail or has parts of its own."""

    def get_content_type(self) -> str:
        return "text/plain" if "content-disposition" in self else super().get_content_type()


def _parse_multipart(body: bytes, content_type: str) -> list[Field] | None:
    from email.parser import Parser  # Few runs have such a form.
    from email.utils import collapse_rfc2231_value

    def parameter(part: Message, name: str) -> str | None:
        value = part.get_param(name, header="content-disposition")
        if isinstance(value, str):
            return _decode(value.encode("latin-1"))
        return None if value is None else collapse_rfc2231_value(value)

    text = f"Content-Type: {content_type}\r\n\r\n{body.decode('latin-1')}"
    try:
        message = Parser(_FlatMessage).parsestr(text)
    except RecursionError:
        return None
    if message.defects or not message.is_multipart():
        return None
    fields = []
    for part in message.get_payload():
        assert isinstance(part, Message)
        name, payload = parameter(part, "name"), part.get_payload()
        if name is None or part.defects or not isinstance(payload, str):
            return None
        content = payload.encode("latin-1")
        try:
            value = content.decode()
        except UnicodeError:
            value = f"({len(content)} bytes, SHA-256 {sha256(content).hexdigest()})"
        attributes = {key.lower(): text for key, text in part.items()}
        del attributes["content-disposition"]
        if (filename := parameter(part, "filename")) is not None:
            attributes["filename"] = filename
        fields.append(Field(name, value, tuple(sorted(attributes.items()))))
    return fields


def _unquote(text: bytes) -> str:
    return _decode(unquote_to_bytes(text.replace(b"+", b" ")))


def _decode(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


def _escape(text: str, unsafe: re.Pattern[str] = _UNSAFE_IN_VALUES) -> str:
    def spell(match: re.Match[str]) -> str:
        return f"\\u{ord(match[0]):04x}" if match[0] in "=;" else json.dumps(match[0])[1:-1]

    return unsafe.sub(spell, text)
