"""Finds the secrets among the cookies and stored items that the agent read or wrote.

A preference such as `theme=dark` is stored beside them, and must not be hidden all over the run.
"""

import re
from collections.abc import Iterator
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.cookies import is_secret_name
from stillframe._core.evidence.decisions.json_spans import find_json_spans
from stillframe._core.redact.capture.known_values import MASK
from stillframe._core.redact.detect.service_calls import ServiceCall, collect

USES_STORAGE = re.compile(
    r"\w\.cookie(?![\w-])|cookieStore|(?:local|session)_?[sS]torage|indexedDB|DOMStorage\.|storage_?[sS]tate"
    r"|(?:[gs]et|add)_?(?:All)?[cC]ookies?\b|/cookie\b|_cookie_|\.cookies\(|(?i:[cx]srf)"
)
"""A script, a command or a tool that reads or writes them. A CSRF token is read in the same way."""

_LITERAL = r"""\s*(["'`])([^"'`\n]{1,4096})"""
_WRITES = [
    re.compile(rf"Storage\.setItem\({_LITERAL}\1,{_LITERAL}\3\s*\)"),
    re.compile(rf"Storage(\.|\[.)(\w+)(?:.\])?\s*={_LITERAL}\3"),
    re.compile(r"""\.cookie\s*=\s*(["'`])([\w.-]+)(=)([^;"'`\n]+)"""),
]
_RUNS_SCRIPT = re.compile(r"^(?:Runtime\.|script\.|tools/call)|/execute")
_WRITES_ARGUMENT = re.compile(r"\.setItem\(|\.cookie\s*=")
_ITEM_NAME = re.compile(r"""(?:getItem\(|Storage\[)\\*["'`]([^"'`\\]+)|Storage\.(\w+)\b(?!\()""")
_COOKIE = re.compile(r"""(?:^|(?<=[;\s"']))([\w.$%-]{1,80})=([^;\s"'=][^;\s"']*)""")
_QUOTED = re.compile(r"""(["'])([^\s"']{8,})\1""")
_LIKE_A_TOKEN = re.compile(r"(?=.*\d)(?=.*[A-Za-z])\S{8,}|\S{16,}")
_HARMLESS = re.compile(
    r"[A-Za-z]{1,9}|\d{1,3}|(?:https?:)?/.*|\d{4}-\d\d-\d\d.*|v?\d+(?:\.\d+)+|[A-Z][a-z]+/[A-Z]\w+"
    r"|undefined|[a-z]{2}[-_][A-Z]{2}|\$\{.*"
)
# What the protocols put around a value, and what a cookie has beside it.
_PROTOCOL_KEY = re.compile(
    "type|subtype|className|description|objectId|handle|sharedId|internalId|realm|mimeType|domain"
    "|path|url|sameSite|priority|sourceScheme|origin|securityOrigin|storageKey|partitionKey"
    r"|\w*[cC]ontext(?:Id)?|(?:frame|page|tab|target|script|exception)Id|cmd|log|_meta|exceptionDetails"
)
# A longer script may read much else.
_MAX_SCRIPT_BYTES = 4096
_MAX_DEPTH = 24


def find_written(source: str) -> Iterator[str]:
    """The secrets that a script's source puts in storage."""
    for write in _WRITES:
        for _, name, _, value in write.findall(source):
            if _is_secret(name, value):
                yield value


def find_in_call(call: ServiceCall) -> Iterator[str]:
    if call.is_event:
        if call.method.startswith("DOMStorage."):
            yield from _find_in_value(call.parse_params(), "", is_sure=False)
        return
    params = call.params.decode(errors="replace")
    is_model_or_api = " " in call.method and "/session/" not in call.method
    source = params if _RUNS_SCRIPT.search(call.method) else ""
    if is_model_or_api or not USES_STORAGE.search(f"{call.method} {source}"):
        return
    arguments = call.parse_params()
    if USES_STORAGE.search(f"{call.method} {arguments.get('cmd')} {arguments.get('name')}"):
        yield from _find_in_value(arguments, "", is_sure=False)
    elif len(params) < _MAX_SCRIPT_BYTES and _WRITES_ARGUMENT.search(params):
        given = collect([arguments.get("arguments"), arguments.get("args")])
        handles = {it.get("objectId") for it in given[1] if type(it.get("objectId")) is str}
        for text in set(given[0]) - handles:
            if re.fullmatch(r"[\w.+/=~-]*\d[\w.+/=~-]*", text):
                yield from _find_in_value(text, "", is_sure=True)
    yield from find_in_result(params, call.parse_result(), is_sure=len(params) < _MAX_SCRIPT_BYTES)


def find_in_result(script: str, result: Any, *, is_sure: bool) -> Iterator[str]:
    """`is_sure` says that all of the result comes from storage, even a value with no name."""
    names = {first or second for first, second in _ITEM_NAME.findall(script)}
    is_one_item = is_sure and len(names) == 1 and ".cookie" not in script
    return _find_in_value(result, names.pop() if is_one_item else "", is_sure=is_sure)


def _find_in_value(value: Any, name: str, *, is_sure: bool) -> Iterator[str]:
    pending = [(name, value, 0)]
    for name, value, depth in pending:
        if depth > _MAX_DEPTH:
            continue
        if type(value) is str and not re.search(r"""[\s;"'{\[]|^[\w.-]+=[^=]""", value):
            if (name or is_sure) and _is_secret(name, value):
                yield value
        else:
            pending += [(*part, depth + 1) for part in _split(name, value, is_sure)]


def _split(name: str, value: Any, is_sure: bool) -> Iterator[tuple[str, Any]]:
    """The values inside a value, each with the name that it is stored under."""
    match value:
        case {"name": str(key), "value": item} | {"k": str(key), "v": item}:
            yield key, item
        case {"key": str(key), "value": item} | {"key": str(key), "newValue": item}:
            yield key, item
        case [str(key), item] if is_secret_name(key) and re.fullmatch(r"[A-Za-z_.:-]+", key):
            yield key, item
        case dict():
            for key, item in value.items():
                is_wrapper = key in ("result", "value", "content", "text", "s", "v", "a", "o")
                if not _PROTOCOL_KEY.fullmatch(key):
                    yield name if is_wrapper else key, item
        case list():
            yield from ((name, item) for item in value)
        case str():
            yield from _split_text(name, value, is_sure)


def _split_text(name: str, text: str, is_sure: bool) -> Iterator[tuple[str, Any]]:
    # A tool goes on with the code that it ran, and with the page.
    text = re.split(r"\n##+ (?!Result)", text, maxsplit=1)[0].removeprefix("### Result\n").strip()
    if (parsed := jsontext.try_loads(text)) is not None:
        yield name, parsed
        return
    for start, end in find_json_spans(text):
        yield "", jsontext.try_loads(text[start:end])
    for key, value in _COOKIE.findall(text):
        if is_sure or is_secret_name(key):
            yield key, value.rstrip(",")
    if is_sure:
        yield from ((name, value) for _, value in _QUOTED.findall(text))


def _is_secret(name: str, value: str) -> bool:
    if _HARMLESS.fullmatch(value) or MASK in value or len(value) < 4:
        return False
    is_a_name = is_secret_name(value) and not re.search(r"\d", value)  # Such as authenticity_token.
    return is_secret_name(name) or (bool(_LIKE_A_TOKEN.fullmatch(value)) and not is_a_name)
