"""Lines of a CDXJ index, by which a web archive's reader finds the record for a request."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from string import punctuation
from typing import Any
from urllib.parse import quote, unquote_plus, unquote_to_bytes, urlencode, urlsplit

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import header_value
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.exporters.strict_json import dumps

_MAX_BODY_QUERY = 4096
_UNESCAPED = punctuation.replace("#", "").replace("%", "")


def index_line(
    call: Call, when: datetime, digest: str, filename: str, offset: int, length: int
) -> str:
    assert call.reply
    url = call.request.target
    fields = {
        "url": url,
        "mime": header_value(call.reply.headers, "content-type").partition(";")[0].strip(),
        "status": str(call.status),
        "digest": digest,
        "length": str(length),
        "offset": str(offset),
        "filename": filename,
    }
    if call.method != "GET":
        # Readers look such a request up as a GET, with its method and body added to the query.
        body = _body_as_query(call)[:_MAX_BODY_QUERY]
        fields |= {"method": call.method, "requestBody": body}
        url += f"{'&' if '?' in url else '?'}__wb_method={call.method}{body and '&'}{body}"
    return f"{_to_surt(url)} {when:%Y%m%d%H%M%S} {dumps(fields)}\n"


def _to_surt(url: str) -> str:
    """The sort key: `https://www.example.org/a?c=1&b=2` gives `org,example)/a?b=2&c=1`."""
    parts = urlsplit(url.replace("#", "%23"))
    host = ",".join(reversed((parts.hostname or "").removeprefix("www.").split(".")))
    port = f":{parts.port}" if parts.port not in (None, 80, 443) else ""
    fields = sorted(_normalise(parts.query).split("&"))
    query = "?" + "&".join(fields) if parts.query else ""
    return f"{host}{port}){_normalise(parts.path).rstrip('/') or '/'}{query}"


def _normalise(text: str) -> str:
    """In lower case, and escaped only where it must be."""
    return quote(unquote_to_bytes(text), safe=_UNESCAPED).lower()


def _body_as_query(call: Call) -> str:
    body = call.request_body
    kind = header_value(call.request.headers, "content-type").lower()
    if not body:
        return ""
    if kind.startswith("application/x-www-form-urlencoded"):
        return unquote_plus(body.decode(errors="replace"))
    if kind.startswith(("application/json", "text/plain")) and (value := jsontext.try_loads(body)):
        times: Counter[str] = Counter()
        pairs = []
        for name, leaf in _leaves("", value):
            times[name] += 1
            pairs.append((name if times[name] == 1 else f"{name}.{times[name]}_", leaf))
        return urlencode(pairs, errors="replace")
    return f"__wb_post_data={b64encode(body).decode()}"


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif name:
        yield name, value if isinstance(value, str) else jsontext.dumps(value)
