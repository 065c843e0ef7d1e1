"""Reads a JavaScript program as actions, one for each statement. The program is never run."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.decisions.action_syntax import RUN, Code, RawAction, normalize_verb
from stillframe._core.evidence.decisions.python_syntax import RECEIVER, USUAL_RECEIVERS

_NOTATION = ("comment", "empty_statement", ";", ",", "(", ")", "const", "let", "var")
"""Nodes that say nothing that the shape of the tree does not."""
_BRANCHES = ("if_statement", "else_clause", "for_statement", "for_in_statement")
_ESCAPED_QUOTE_OR_PAIR = re.compile(r"""\\(['"`])|\\.|(")""", re.DOTALL)


def parse_javascript_actions(source: str) -> list[RawAction] | None:
    """None if it is not JavaScript."""
    tree = Parser(_language()).parse(source.encode(errors="replace"))
    if tree.root_node.has_error:
        return None
    try:
        statements = _parts(tree.root_node)
        reader = _StatementReader(statements)
        return [reader.read(statement) for statement in statements]
    except RecursionError:
        return None


@cache
def _language() -> Language:
    return Language(tree_sitter_javascript.language())


class _StatementReader:
    def __init__(self, statements: list[Node]) -> None:
        # The name of a variable that the program itself declares does not count.
        names = dict.fromkeys(name for node in statements for name in _declared_names(node))
        self._variables = {name: f"#{number}" for number, name in enumerate(names)}

    def read(self, statement: Node) -> RawAction:
        call = statement
        while call.type in ("expression_statement", "await_expression"):
            call = _parts(call)[-1]
        function = call.child_by_field_name("function")
        listed = call.child_by_field_name("arguments")
        if not function or not listed or listed.type != "arguments":
            return RawAction(RUN, {"code": self._code(statement)})
        arguments: dict[str, Any] = {}
        if function.type == "member_expression":
            receiver, *_, function = _parts(function)
            if _text(receiver) not in USUAL_RECEIVERS:
                arguments[RECEIVER] = self._code(receiver)
        elif function.type != "identifier" or _text(function) in self._variables:
            return RawAction(RUN, {"code": self._code(statement)})
        positional = [self._value(node) for node in _parts(listed)]
        verb = normalize_verb(_text(function))
        if len(positional) > 1 and isinstance(positional[-1], dict):  # Options, as keywords.
            arguments = positional.pop() | arguments
        return RawAction(verb, arguments, tuple(positional))

    def _value(self, node: Node) -> Any:
        if (text := _string_value(node)) is not None:
            return text
        if node.type == "array":
            return [self._value(item) for item in node.named_children if item.type != "comment"]
        if pairs := _pairs(node):
            return {key: self._value(value) for key, value in pairs.items()}
        literal = jsontext.try_loads(_text(node))
        return literal if isinstance(literal, int | float) else self._code(node)

    def _code(self, node: Node) -> Code:
        return Code(_text(node), self._canonical(node))

    def _variable(self, node: Node) -> str:
        """A name, or its number if the program declares it or it is a function's parameter."""
        name, scope, depth = _text(node), node.parent, 0
        while scope:
            if scope.type == "arrow_function":
                listed = next(part for part in scope.named_children if part.type != "comment")
                parameters = [_text(it) for it in listed.named_children or [listed]]
                if name in parameters:
                    return f"#{depth}.{parameters.index(name)}"
                depth += 1
            scope = scope.parent
        return self._variables.get(name, name)

    def _canonical(self, node: Node) -> str:
        if (text := _string_value(node)) is not None:
            return jsontext.dumps(text)
        if pairs := _pairs(node):
            fields = (f"{key!r}:{self._canonical(pairs[key])}" for key in sorted(pairs))
            return f"object({' '.join(fields)})"
        if node.type == "identifier":
            return self._variable(node)
        if node.type == "shorthand_property_identifier":  # It is a key, and also a variable.
            return f"{_text(node)}:{self._variable(node)}"
        if not node.child_count or node.type == "regex":
            return _text(node)
        parts = [self._canonical(part) for part in _parts(node)]
        if node.type == "statement_block" and len(parts) == 3 and _is_branch(node):
            return parts[1]
        if len(parts) == 1 and node.type in ("parenthesized_expression", "formal_parameters"):
            return parts[0]
        return f"{node.type.replace('variable_', 'lexical_')}({' '.join(parts)})"


def _is_branch(block: Node) -> bool:
    """Whether braces around one statement change nothing, as they would for a function's body."""
    return block.parent is not None and block.parent.type in _BRANCHES


def _declared_names(node: Node) -> Iterator[str]:
    if node.type in ("lexical_declaration", "variable_declaration"):
        for declarator in node.named_children:
            name = declarator.child_by_field_name("name")
            if name and name.type == "identifier":
                yield _text(name)


def _parts(node: Node) -> list[Node]:
    return [child for child in node.children if child.type not in _NOTATION]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _string_value(node: Node) -> str | None:
    """The text of a string in any quotes. None for another node, or an escape that JSON lacks."""
    has_substitution = any(child.type == "template_substitution" for child in node.children)
    if node.type not in ("string", "template_string") or has_substitution:
        return None

    def as_json(match: re.Match[str]) -> str:
        quote = match[1] or match[2]
        return '\\"' if quote == '"' else quote or match[0]

    inner = _ESCAPED_QUOTE_OR_PAIR.sub(as_json, _text(node)[1:-1]).replace("\n", "\\n")
    value: str | None = jsontext.try_loads(f'"{inner}"')
    return value


def _pairs(node: Node) -> dict[str, Node] | None:
    """The fields of an object whose keys are all plain, so that their order cannot matter."""
    if node.type != "object":
        return None
    pairs = {}
    for pair in _parts(node)[1:-1]:
        key, value = pair.child_by_field_name("key"), pair.child_by_field_name("value")
        if not key or not value or key.type == "computed_property_name":
            return None
        pairs[_string_value(key) or _text(key)] = value
    return pairs
