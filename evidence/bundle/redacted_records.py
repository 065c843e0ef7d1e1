"""Reading records that have holes: as typed values, and as traffic that can be replayed."""

import struct
import zlib
from base64 import b64encode
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from stillframe._core.evidence.datamodel.events import Event, Prompt
from stillframe._core.evidence.seal.hidden_values import find_holes, has_hole, is_only_holes
from stillframe._core.evidence.seal.holes import HOLE, OPEN_BRACKET, label_class, unescape_brackets

_type_info = cache(inspect.type_info)


class _WrongType(Exception):
    """A value cannot be of the type that is wanted, as when a hole stands for a number."""


def record_to_event(record: Any) -> Event:
    """The event, with each hole kept in its place if a text can be there, and else named."""
    hidden: dict[str, str] = {}
    if _has_hidden_key(record):
        record = _fit(record, _type_info(Event), "", hidden)
    event: Event = convert_redacted(record, Event, hidden)
    texts = {"text": getattr(event, "text", "")}
    for index, turn in enumerate(event.messages if isinstance(event, Prompt) else ()):
        if OPEN_BRACKET in turn.text[:9] and turn.role != turn.text:
            texts[f"messages[{index}].text"] = turn.text
    hidden |= {path: next(find_holes(text)) for path, text in texts.items() if is_only_holes(text)}
    return replace(event, hidden_fields=hidden) if hidden else event


def convert_redacted(record: Any, value_type: Any, hidden: dict[str, str] | None = None) -> Any:
    """Like `msgspec.convert`, for a record in which a hole can stand for a value of any type.

    `hidden` gains each such hole, by its path.
    """
    try:
        return msgspec.convert(record, value_type)
    except msgspec.ValidationError as error:
        try:
            fitted = _fit(record, _type_info(value_type), "", {} if hidden is None else hidden)
        except _WrongType:
            raise error from None
        return msgspec.convert(fitted, value_type)


def _has_hidden_key(record: dict[str, Any]) -> bool:
    """msgspec would pass over such a key as unknown, and its value with it."""
    keys = set(record)
    for value in record.values():
        for item in value if type(value) is list else [value]:
            if type(item) is dict:
                keys.update(item)
    return has_hole(*keys)


def _fit(value: Any, info: inspect.Type, path: str, hidden: dict[str, str]) -> Any:
    """A copy of a value in which holes are of the types that are wanted, or else left out."""
    if isinstance(value, str):
        return _fit_text(str.__str__(value), info, path, hidden)  # msgspec takes no subclass.
    match info, value:
        case inspect.UnionType(types=options), dict() | list():
            for option in options:
                with suppress(_WrongType):
                    return _fit(value, option, path, hidden)
            raise _WrongType
        case inspect.StructType(fields=fields, tag_field=tag_field, tag=tag), dict():
            if tag_field and value.get(tag_field) != tag:
                raise _WrongType
            types = {it.name: it.type for it in fields if it.name != "hidden_fields"}
            if hole := next(find_holes(list(value)), None):  # It may be any key that is missing.
                value = value | {name: hole for name in types if name not in value}
                hidden |= {
                    f"{path}.{name}".lstrip("."): hole for name in types if value[name] is hole
                }
            return _fit_members(value, types, path, hidden)
        case inspect.DictType(value_type=item_type), dict():
            return _fit_members(value, dict.fromkeys(value, item_type), path, hidden)
        case inspect.VarTupleType(item_type=item_type), list():
            items = dict(enumerate(value))
            return list(_fit_members(items, dict.fromkeys(items, item_type), path, hidden).values())
        case inspect.NamedTupleType(), list() if hole := next(find_holes(value), None):
            return _fit_text(hole, info, path, hidden)
        case inspect.NoneType(), dict() | list():
            raise _WrongType
    return value


def _fit_members(
    members: dict[Any, Any], types: dict[Any, inspect.Type], path: str, hidden: dict[str, str]
) -> dict[Any, Any]:
    kept = {}
    for key, member in members.items():
        place = f"{path}[{key}]" if type(key) is int else f"{path}.{key}".lstrip(".")
        with suppress(_WrongType):
            kept[key] = _fit(member, types[key], place, hidden) if key in types else member
    return kept


def _fit_text(text: str, info: inspect.Type, path: str, hidden: dict[str, str]) -> Any:
    options = info.types if isinstance(info, inspect.UnionType) else [info]
    for option in options:
        if isinstance(option, inspect.AnyType | inspect.StrType):
            return text
        if isinstance(option, inspect.LiteralType) and text in option.values:
            return text
    if not has_hole(text):
        raise _WrongType
    hidden[path] = text
    return _stand_in(text, options[0])


def _stand_in(hole: str, info: inspect.Type) -> Any:
    """The least value of a type that shows a hole."""
    match info:
        case inspect.StrType() | inspect.AnyType():
            return hole
        case inspect.VarTupleType(item_type=item_type):
            return [_stand_in(hole, item_type)]
        case inspect.TupleType(item_types=item_types):
            return [_stand_in(hole, item_type) for item_type in item_types]
        case inspect.DictType(value_type=value_type):
            return {hole: _stand_in(hole, value_type)}
        case inspect.StructType(fields=fields, tag_field=None):
            shown = (it for it in fields if it.required or it.name in ("name", "text"))
            return {field.name: _stand_in(hole, field.type) for field in shown}
    raise _WrongType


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
