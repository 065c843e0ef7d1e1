"""Reading records that have holes: as typed values, and as traffic that can be replayed."""

import struct
import zlib
from base64 import b64encode
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from stillframe._core.evidence.datamodel.events import Event
from stillframe._core.evidence.seal.holes import HOLE, OPEN_BRACKET, label_class, unescape_brackets

_type_info = cache(inspect.type_info)


class _WrongType(Exception):
    """A value cannot be of the type that is wanted, as when a hole stands for a number."""


def record_to_event(record: Any) -> Event:
    event: Event = convert_redacted(record, Event)
    return event


def convert_redacted(record: Any, value_type: Any) -> Any:
    """Like `msgspec.convert`, but a hole where no string can be is left out, as if unknown."""
    try:
        return msgspec.convert(record, value_type)
    except msgspec.ValidationError as error:
        try:
            return msgspec.convert(_drop_mistyped(record, _type_info(value_type)), value_type)
        except _WrongType:
            raise error from None


def _drop_mistyped(value: Any, info: inspect.Type) -> Any:
    """A copy of a value without the members that a hole has given the wrong type."""
    match info, value:
        case inspect.UnionType(types=options), _:
            return _drop_mistyped_in_union(value, options)
        case inspect.StructType(fields=fields, tag_field=tag_field, tag=tag), dict():
            if tag_field and value.get(tag_field) != tag:
                raise _WrongType
            return _drop_mistyped_members(value, {field.name: field.type for field in fields})
        case inspect.DictType(value_type=item_type), dict():
            return _drop_mistyped_members(value, dict.fromkeys(value, item_type))
        case inspect.VarTupleType(item_type=item_type), list():
            items = dict(enumerate(value))
            return list(_drop_mistyped_members(items, dict.fromkeys(items, item_type)).values())
        case ((inspect.AnyType() | inspect.StrType() | inspect.LiteralType()), str()):
            return str.__str__(value)  # msgspec takes no subclass of str, which a hole may be.
        case _, str():
            raise _WrongType
    return value


def _drop_mistyped_in_union(value: Any, options: tuple[inspect.Type, ...]) -> Any:
    for option in options:
        try:
            return _drop_mistyped(value, option)
        except _WrongType:
            continue
    raise _WrongType


def _drop_mistyped_members(
    members: dict[Any, Any], types: dict[Any, inspect.Type]
) -> dict[Any, Any]:
    kept = {}
    for key, member in members.items():
        try:
            kept[key] = _drop_mistyped(member, types[key]) if key in types else member
        except _WrongType:
            continue
    return kept


def fill_holes(value: Any) -> Any:
    """A copy of a JSON value with a placeholder in each hole."""
    if type(value) is str:
        if OPEN_BRACKET not in value:
            return value
        return unescape_brackets(HOLE.sub(lambda hole: placeholder_for(hole[1]), value))
    if type(value) is dict:
        return {fill_holes(key): fill_holes(item) for key, item in value.items()}
    if type(value) is list:
        return [fill_holes(item) for item in value]
    return value


def placeholder_for(label: str) -> str:
    """The bare label, which no URL, JSON or HTML encoder changes. An image must still decode."""
    return _placeholder_png(label) if label_class(label) == "BINARY" else label


def _placeholder_png(label: str) -> str:
    """One grey pixel with the label as its title, in base64."""
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0)),
        (b"tEXt", b"Title\0" + label.encode()),
        (b"IDAT", zlib.compress(b"\0\x80", 0)),
        (b"IEND", b""),
    ]
    png = b"\x89PNG\r\n\x1a\n"
    for name, data in chunks:
        png += len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)
    return b64encode(png).decode()
