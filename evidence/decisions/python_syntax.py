"""Reads a Python program as actions, one for each statement. The program is never run."""

import ast
import copy
import warnings
from contextlib import suppress
from typing import Any

from stillframe._core.evidence.decisions.action_syntax import RUN, Code, RawAction, normalize_verb

RECEIVER = "on"
"""The argument that holds what a method was called on."""
USUAL_RECEIVERS = ("page", "browser", "driver", "helium", "pyautogui")


def parse_python(source: str) -> ast.Module | None:
    """None if it is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Such as for "\d" in a string.
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def parse_python_actions(source: str) -> list[RawAction] | None:
    """None if it is not Python."""
    module = parse_python(source)
    if module is None:
        return None
    try:
        reader = _StatementReader(module)
        return [reader.read(statement) for statement in module.body]
    except (RecursionError, ValueError):
        return None


def parse_python_literal(source: str) -> Any:
    """JSON as Python prints it, with single quotes and `None`. None if it is not that."""
    match parse_python(source):
        case ast.Module(body=[ast.Expr(value=node)]):
            with suppress(ValueError, TypeError, RecursionError):
                if _is_json(value := ast.literal_eval(node)):
                    return value
    return None


class _StatementReader:
    def __init__(self, module: ast.Module) -> None:
        self._variables = _number_variables(module)

    def read(self, statement: ast.stmt) -> RawAction:
        call = statement.value if isinstance(statement, ast.Expr) else None
        if isinstance(call, ast.Await):
            call = call.value
        if not isinstance(call, ast.Call) or any(not keyword.arg for keyword in call.keywords):
            return RawAction(RUN, {"code": self._code(statement)})
        arguments = {str(keyword.arg): self._value(keyword.value) for keyword in call.keywords}
        match call.func:
            case ast.Name(id=name) if name not in self._variables:
                pass
            case ast.Attribute(value=receiver, attr=name) if RECEIVER not in arguments:
                if (code := self._code(receiver)) not in USUAL_RECEIVERS:
                    arguments[RECEIVER] = code
            case _:
                return RawAction(RUN, {"code": self._code(statement)})
        return RawAction(normalize_verb(name), arguments, tuple(map(self._value, call.args)))

    def _value(self, node: ast.expr) -> Any:
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            return self._code(node)
        return value if _is_json(value) else self._code(node)

    def _code(self, node: ast.AST) -> Code:
        canonical = copy.deepcopy(node)
        for inner in ast.walk(canonical):
            if isinstance(inner, ast.Call):
                inner.keywords.sort(key=lambda keyword: keyword.arg or "")
            elif isinstance(inner, ast.Name):
                inner.id = self._variables.get(inner.id, inner.id)
        return Code(ast.unparse(node), ast.unparse(canonical))


def _number_variables(module: ast.Module) -> dict[str, str]:
    """A number for each variable that the program itself brings in, so its name does not count."""
    seen: set[str] = set()
    numbers: dict[str, str] = {}
    for statement in module.body:
        names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        if not isinstance(statement, ast.For):  # `n = n + 1` reads the `n` of an earlier step.
            seen.update(name.id for name in names if isinstance(name.ctx, ast.Load))
        if isinstance(statement, ast.Assign | ast.For):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            for target in targets:
                if isinstance(target, ast.Name) and target.id not in seen:
                    numbers.setdefault(target.id, f"${len(numbers)}")
        seen.update(name.id for name in names)
    return numbers


def _is_json(value: Any) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_json, value))
    return value is None or isinstance(value, str | int | float)
