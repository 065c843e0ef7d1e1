"""YAML as plain data. No tag builds an object, and no alias multiplies a small file."""

from typing import Any

import yaml

from stillframe._core.evidence.base.limits import BODY, DEPTH

_PYTHON = "tag:yaml.org,2002:python/"


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    pass


def _contents(loader: _Loader, _: str, node: yaml.Node) -> Any:
    """Of a Python object, only the data that it was written with."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    fields = loader.construct_mapping(node, deep=True)
    return (fields.get("state") or fields.get("args") or [])[:1]


_Loader.add_multi_constructor(_PYTHON, _contents)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def load(text: str) -> Any:
    try:
        _check_size(text)
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise ValueError(
            " ".join(str(error).split()).replace('in "<unicode string>", ', "")
        ) from None


def _check_size(text: str) -> None:
    most, deepest = BODY.value, DEPTH.value
    total = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 1
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 0)
        if len(opened) > deepest:
            raise DEPTH.refusal("The nesting of this YAML")
        if total > most:
            raise BODY.refusal("This YAML, with its aliases written out,")
