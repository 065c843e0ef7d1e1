"""YAML as plain data. No tag builds an object, and no alias multiplies a small file."""

from typing import Any

import yaml

from stillframe._core.evidence.base.limits import BODY, DEPTH

_PYTHON_TAGS = "tag:yaml.org,2002:python/"


class _DataLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """A subclass, so that the constructors added below do not change PyYAML's own loader."""


def _construct_data(loader: _DataLoader, _: str, node: yaml.Node) -> Any:
    """The data that a Python object was written with, in place of the object."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if isinstance(node, yaml.SequenceNode):
        return loader.construct_sequence(node, deep=True)
    fields = loader.construct_mapping(node, deep=True)
    return (fields.get("state") or fields.get("args") or [])[:1]


_DataLoader.add_multi_constructor(_PYTHON_TAGS, _construct_data)
_DataLoader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def parse_yaml(text: str) -> Any:
    """Raises ValueError if the text is not YAML, and TooLarge if it is beyond a limit."""
    try:
        _check_size(text)
        return yaml.load(text, _DataLoader)
    except yaml.YAMLError as error:
        problem = " ".join(str(error).split()).replace('in "<unicode string>", ', "")
        raise ValueError(problem) from None


def _check_size(text: str) -> None:
    """Refuse YAML that is too deep, or too large once its aliases are expanded."""
    max_size, max_depth = BODY.value, DEPTH.value
    total = 0
    anchor_sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, _DataLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            anchor_sizes[anchor] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            anchor_sizes[event.anchor] = len(event.value) + 1
            total += anchor_sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            total += anchor_sizes.get(event.anchor, 0)
        if len(open_collections) > max_depth:
            raise DEPTH.refusal("The nesting of this YAML")
        if total > max_size:
            raise BODY.refusal("This YAML, with its aliases written out,")
