"""The Python API as promises. The table in docs/python.md says which attributes are promised."""

import inspect
import re
import types
import typing
from pathlib import Path
from pkgutil import resolve_name

import stillframe

_MANUAL = Path(__file__).parents[2] / "docs/python.md"
_WHOLE = "Snapshot Prompt Response Effect Check Note Element Image Turn Tool ToolCall Source Policy"
# Where each type is that the manual names and that cannot be imported.
_HOMES = {
    "Header": "stillframe._core.evidence.run:Header",
    "Summary": "stillframe._core.evidence.run:Summary",
    "Block": "stillframe._api.record:Block",
    "Retest": "stillframe._core.replay.retest.report:Retest",
    "Score": "stillframe._core.replay.retest.report:Score",
    "Rate": "stillframe._core.evidence.analysis.statistics:Rate",
    "Why": "stillframe._core.replay.why:Why",
    "Needed": "stillframe._core.replay.why:Needed",
    "LiveReplay": "stillframe._core.replay.live.running:LiveReplay",
    "Seal": "stillframe._core.evidence.seal.series:Seal",
    "Hidden": "stillframe._core.redact.redaction:Hidden",
    "Place": "stillframe._core.redact.redaction:Place",
    "Bundle": "stillframe._core.redact.writing:Bundle",
    "Verification": "stillframe._core.evidence.verify:Verification",
    "Problem": "stillframe._core.evidence.store.check:Problem",
    "Imported": "stillframe._api.import_files:Imported",
    "Audit": "stillframe._core.evidence.audit.many_runs:Audit",
    "Finding": "stillframe._core.evidence.audit.results:Finding",
    "Claim": "stillframe._core.evidence.audit.claims:Claim",
    "Copied": "stillframe._core.evidence.transfer.copying:Copied",
} | {name: f"stillframe._core.evidence.datamodel.events:{name}" for name in _WHOLE.split()[:-1]}


def promises():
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


def _type(name):
    return resolve_name(_HOMES.get(name, f"stillframe:{name}"))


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
    return next((name for name in _HOMES if _type(name) is hint), hint.__name__)
