"""Request keys: a canonical form in which requests that mean the same are equal bytes.

A key's text is a head, a blank line and a body. The head of an HTTP request has these lines:

    POST /orders
    ?page=2              a query field
    header if-match="7"  a header that the agent chose
    (form)=urlencoded
    &item=book           a field of that form, which then leaves the body empty
"""

from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import Message, Request, header_value
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder.taps.config import own_hosts
from stillframe._core.replay.match import canonical_json, forms
from stillframe._core.replay.match.headers import chosen_headers
from stillframe._core.replay.match.ignore import FORM, HEADER, QUERY, IgnoreRules

NO_ID = msgspec.UNSET
"""The id of a message that has none. None will not do, since JSON-RPC allows a null id."""
OWN_PROGRESS_TOKEN = "(the request's id)"
"""In a key, this stands for an MCP `progressToken` that repeats the id of its request."""


class RequestKey(NamedTuple):
    label: str
    """For people: `POST /v1/chat/completions`, or `Page.navigate`."""
    text: bytes
    """What is compared. A socket's message has an empty head, unless it is binary."""
    rpc_id: Any = NO_ID
    """The JSON-RPC, CDP or BiDi id. It is the client's to choose, so it is not in the text."""
    session_id: Any = None
    """The CDP session, or the MCP session over HTTP, in which the id is unique."""


class KeyRules(NamedTuple):
    """What goes into the keys of one replay, on both sides."""

    ignore: IgnoreRules = IgnoreRules()
    compares_headers: bool = False
    prompts: canonical_json.PromptEncoder | None = None
    """It changes no key, and only saves time."""


_NO_RULES = KeyRules()


def http_key(request: Request, tap: Tap | None, rules: KeyRules = _NO_RULES) -> RequestKey:
    """The key of an HTTP request: its method, path, query, chosen headers and body."""
    path, _, query = request.target.partition("?")
    label = f"{request.method} {path}"
    fields = forms.parse_urlencoded(_header_bytes(query))
    lines = [
        label,
        *_field_lines(QUERY, fields, rules.ignore),
        *_foreign_headers(request, tap),
        *_header_lines(request, rules),
    ]
    try:
        body = decompress(request.body, request.headers)
    except TooLarge:
        body = request.body
    session_id = header_value(request.headers, "mcp-session-id") or None
    if rules.prompts and not rules.ignore and (parts := rules.prompts.encode(body)):
        return RequestKey(label, b"".join([_to_head(lines), *parts]), NO_ID, session_id)
    value = canonical_json.decode(body) if body else None
    form = value is None and forms.parse_form(body, header_value(request.headers, "content-type"))
    if form:
        encoding, fields = form
        # Nothing may be left of a form, which is then as good as no body.
        if form_lines := _field_lines(FORM, fields, rules.ignore):
            lines += [f"(form)={encoding}", *form_lines]
        body = b""
    body, rpc = _canonicalise(body, value, "jsonrpc", rules.ignore)
    return RequestKey(label, _to_head(lines) + body, rpc.get("id", NO_ID), session_id)


def _to_head(lines: list[str]) -> bytes:
    return "\n".join(lines).encode(errors="surrogatepass") + b"\n\n"


def message_key(message: Message, rules: KeyRules = _NO_RULES) -> RequestKey:
    """The key of a message that the agent sent on a WebSocket or a pipe."""
    value = canonical_json.decode(message.body)
    body, rpc = _canonicalise(message.body, value, "method", rules.ignore)
    label = str(rpc.get("method", "a message"))
    head = b"\n(frame)=binary" if message.binary else b""
    return RequestKey(label, head + b"\n\n" + body, rpc.get("id", NO_ID), rpc.get("sessionId"))


def key_fields(key: RequestKey) -> dict[str, Any]:
    """A key's text as one dict to compare: the body's fields, and the lines of the head."""
    head, _, body = key.text.partition(b"\n\n")
    value = canonical_json.decode_to_show(body)
    if value is None:
        value = body.decode(errors="backslashreplace") or {}
    fields = value if isinstance(value, dict) else {"body": value}
    _label, *lines = head.decode(errors="backslashreplace").split("\n")
    for line in lines:
        name, sign, text = line.partition("=")
        text = text if sign else "(with no =)"
        fields[name] = f"{fields[name]}&{text}" if name in fields else text
    return fields


def _progress_token(request: Any) -> Any:
    """The token under which an MCP request asks to be told of its progress, or NO_ID."""
    match request:
        case {"params": {"_meta": {"progressToken": token}}}:
            return token
    return NO_ID


def _field_lines(mark: str, fields: list[forms.Field], ignore: IgnoreRules) -> list[str]:
    kept = [field for field in fields if not ignore.ignores(mark, field.name)]
    return [line for field in forms.in_any_order(kept) for line in field.lines(mark)]


def _header_lines(request: Request, rules: KeyRules) -> list[str]:
    # Every name is put to the rules, so that one which names an uncompared header has met it.
    headers = tuple(
        header for header in request.headers if not rules.ignore.ignores(HEADER, header[0].lower())
    )
    if not rules.compares_headers:
        return []
    return [f"{HEADER}{name}={value}" for name, value in chosen_headers(headers).items()]


def _header_bytes(text: str) -> bytes:
    """The bytes that were sent. The target of an imported request can hold any character."""
    try:
        return text.encode("latin-1")
    except UnicodeError:
        return text.encode(errors="surrogatepass")


def _canonicalise(
    body: bytes, value: Any, rpc_marker: str, ignore: IgnoreRules
) -> tuple[bytes, dict[str, Any]]:
    """A body in canonical form, and its fields if it is an RPC request. `value` is its JSON.

    An RPC request has an `id`, a `method` and the field `rpc_marker`. Its id is left out of the
    body. A body that is not JSON stays as it is.
    """
    is_rpc = isinstance(value, dict) and value.keys() >= {"id", "method", rpc_marker}
    rpc = value if is_rpc else {}
    if rpc:
        value = {name: field for name, field in rpc.items() if name != "id"}
        if repr(_progress_token(rpc)) == repr(rpc["id"]):
            value["params"]["_meta"]["progressToken"] = OWN_PROGRESS_TOKEN
    try:
        if isinstance(value, dict):
            return canonical_json.encode(ignore.strip(value)), rpc
        kept = ignore.strip({"body": body if value is None else value}) if body else {}
        if not kept:
            return b"", {}
        return (body if value is None else canonical_json.encode(kept["body"])), {}
    except RecursionError:
        return body, {}


def _foreign_headers(request: Request, tap: Tap | None) -> list[str]:
    """A foreign Host or Origin is part of the key, so that no web page can read a recording."""
    if tap is None or tap.proxied:
        return []
    names = ("host", "origin") if header_value(request.headers, "upgrade") else ("host",)
    hosts = {name: header_value(request.headers, name).rpartition("//")[2] for name in names}
    expected = ("", *own_hosts(tap), urlsplit(tap.url).netloc)
    return [f"{name}={host}" for name, host in hosts.items() if host not in expected]


class _RpcEnvelope(msgspec.Struct):
    id: Any = NO_ID
    method: Any = None
    session_id: Any = msgspec.field(default=None, name="sessionId")


# This skips the result, which can be a snapshot of megabytes.
_decode_envelope = msgspec.json.Decoder(_RpcEnvelope).decode


def parse_response_id(message: bytes) -> tuple[Any, Any]:
    """The RPC id and session of a service's message. The id is NO_ID unless it is a response."""
    try:
        envelope = _decode_envelope(message)
    except (ValueError, RecursionError):
        value = jsontext.try_loads(message)
        if not isinstance(value, dict):
            return NO_ID, None
        envelope = msgspec.convert(value, _RpcEnvelope)
    rpc_id = NO_ID if envelope.method else envelope.id
    return rpc_id, envelope.session_id
