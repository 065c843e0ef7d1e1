"""Reading a record with holes as a typed value."""

from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from stillframe._core.evidence.datamodel.events import Event

_MISFIT = object()


def as_event(record: Any) -> Event:
    event: Event = fitted(record, Event)
    return event


def fitted(record: Any, kind: Any) -> Any:
    """A hole is a string. One that stands for a list or a number is left out, as if not known."""
    try:
        return msgspec.convert(record, kind)
    except msgspec.ValidationError:
        return msgspec.convert(_pruned(record, _info(kind)), kind)


@cache
def _info(kind: Any) -> inspect.Type:
    return inspect.type_info(kind)


def _pruned(value: Any, info: inspect.Type) -> Any:
    match info, value:
        case inspect.UnionType(types=types), _:
            options = (_pruned(value, each) for each in types)
            return next((option for option in options if option is not _MISFIT), _MISFIT)
        case inspect.StructType(fields=fields, tag_field=name, tag=tag), dict():
            if name and value.get(name) != tag:
                return _MISFIT
            members = {f.name: _pruned(value[f.name], f.type) for f in fields if f.name in value}
            return _fitting(value | members)
        case inspect.DictType(value_type=inner), dict():
            return _fitting({key: _pruned(item, inner) for key, item in value.items()})
        case inspect.VarTupleType(item_type=inner), list():
            return [item for each in value if (item := _pruned(each, inner)) is not _MISFIT]
        case ((inspect.AnyType() | inspect.StrType() | inspect.LiteralType()), str()):
            return str.__str__(value)
    return _MISFIT if isinstance(value, str) else value


def _fitting(members: dict[str, Any]) -> dict[str, Any]:
    return {key: item for key, item in members.items() if item is not _MISFIT}
