"""Reads the `repr` of a Python object as data. The text is parsed, and never evaluated."""

import ast
import re
import warnings
from typing import Any

_MAX_LENGTH = 1 << 24
# Enums and plain objects print as <NodeType.TEXT: 3> and <Page object at 0x7f…>.
_STRING_OR_OPAQUE = re.compile(r"""('(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+")|<[\w.]+[: ][^<>]*>""")


def parse_repr(text: str) -> Any:
    """The value that a text begins with. Each `Class(a=1)` in it is `{"a": 1}`."""
    # A repr is one line, so every line break is the terminal's.
    text = re.sub("[\r\n]", "", text)
    if len(text) > _MAX_LENGTH:
        raise ValueError("it is too long for a printed object")
    text = _STRING_OR_OPAQUE.sub(lambda match: match[1] or "None", text[: text.rfind(")") + 1])
    try:
        with warnings.catch_warnings(action="ignore"):
            return _to_data(ast.parse(text, mode="eval").body)
    except (SyntaxError, MemoryError):
        raise ValueError("the printed object is not whole") from None


def _to_data(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_to_data(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_to_data(k)): _to_data(v) for k, v in zip(keys, values, strict=True)}
        case ast.Call(keywords=keywords):
            return {str(keyword.arg): _to_data(keyword.value) for keyword in keywords}
    return None
