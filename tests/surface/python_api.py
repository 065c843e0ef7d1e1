"""The Python API as promises. The table in docs/python.md says which attributes are promised."""

import inspect
import re
import types
import typing
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

import stillframe
import stillframe.plugins

_MANUAL = Path(__file__).parents[2] / "docs/python.md"
_PLUGIN_TYPES = {"AuditCheck", "BrowserDialect", "Importer", "ModelDialect", "SecretRule"}
_WHOLE = "Snapshot Prompt Response Effect Check Note Element Image Turn Tool ToolCall Source Policy"


def promises():
    yield from _plugin_types()
    for name in stillframe.__all__:
        value = getattr(stillframe, name)
        if inspect.isfunction(value):
            yield from (("python: functions", line) for line in _call(name, value))
        else:
            bases = [base.__name__ for base in getattr(value, "__bases__", ())]
            is_error = isinstance(value, type) and issubclass(value, Exception)
            yield "python: types to import", f"{name}({', '.join(bases)})" if is_error else name
    for name in _WHOLE.split():
        for field in _type(name).__struct_fields__:
            yield from ((f"python: {name}", line) for line in _attribute(_type(name), field))
    table = _MANUAL.read_text("utf-8").partition("## What is promised")[2].partition("\n## ")[0]
    for name, members in re.findall(r"^\| `(\w+)` \| (.*) \|$", table, re.MULTILINE):
        for member, parameters in re.findall(r"`(\w+)(\(.*?\))?`", members):
            if not parameters:
                lines = _attribute(_type(name), member)
            else:
                method = getattr(_type(name), "__init__" if member == name else member, None)
                lines = _call(member, method, re.findall(r"\w+", parameters)) if method else ()
            yield from ((f"python: {name}", line) for line in lines)


def _plugin_types():
    """Each name of a plug-in module, and the fields that docs/plugins.md gives its main type."""
    for found in iter_modules(stillframe.plugins.__path__, "stillframe.plugins."):
        module = import_module(found.name)
        for name in module.__all__:
            yield f"python: {found.name}", name
            if name in _PLUGIN_TYPES:
                for parameter in inspect.signature(getattr(module, name)).parameters.values():
                    is_required = parameter.default is parameter.empty
                    field = parameter.name if is_required else f"…, {parameter.name}"
                    yield f"python: {found.name}", f"{name}({field})"


def _type(name):
    return getattr(stillframe, name)


def _attribute(owner, name):
    hints = typing.get_type_hints(owner)
    if isinstance(member := getattr(owner, name, None), property):
        yield f"{name}: {_spelled(typing.get_type_hints(member.fget)['return'])}"
    elif name in hints:
        yield f"{name}: {_spelled(hints[name])}"
    elif hasattr(instance := owner() if owner is stillframe.Store else owner, name):
        yield f"{name}: {type(getattr(instance, name)).__name__.removeprefix('Posix')}"


def _call(name, function, promised=None):
    """What every call must fit is on one line. An optional keyword can be added on its own."""
    signature, fixed = inspect.signature(function), []
    for each in signature.parameters.values():
        is_required = each.default is each.empty
        if each.name == "self" or not (is_required or promised is None or each.name in promised):
            continue
        text = f"{'*' * (each.kind is each.VAR_POSITIONAL)}{each.name}: {_spelled(each.annotation)}"
        text += "" if is_required else f" = {each.default!r}"
        if each.kind is not each.KEYWORD_ONLY:
            fixed.append(text)
        elif is_required:
            fixed += [text] if any(it.startswith("*") for it in fixed) else ["*", text]
        else:
            yield f"{name}(…, {text})"
    result = _spelled(signature.return_annotation)
    if hasattr(function, "__wrapped__"):
        result = result.replace("Iterator", "AbstractContextManager")
    yield f"{name}({', '.join(fixed)}) -> {result}"


def _spelled(hint):
    """In the manual's names, and the same under every version of Python."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return " | ".join(sorted(set(map(_spelled, parts)), key=lambda it: (it == "None", it)))
    if isinstance(hint, list):  # The parameters of a Callable.
        return f"[{', '.join(map(_spelled, hint))}]"
    if origin is typing.Literal:
        return "str"
    if origin:
        return f"{origin.__name__}[{', '.join(map(_spelled, parts))}]"
    if hint in (None, types.NoneType, ...):
        return "..." if hint is ... else "None"
    if isinstance(hint, str):  # A result that is not promised, and not even imported.
        return "object"
    if isinstance(hint, type) and issubclass(hint, stillframe.Run):
        return "Run"
    return hint.__name__
