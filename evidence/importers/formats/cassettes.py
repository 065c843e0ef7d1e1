"""vcrpy's cassettes, in YAML or JSON."""

import re
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.draft import Drafts
from stillframe._core.evidence.importers.formats.traffic import Side, WholeCall, add_calls, as_bytes
from stillframe._core.evidence.importers.records import Input


def recognises(file: Input) -> bool:
    if file.is_json:
        return file.first.keys() == {"interactions", "version"}
    return bool(re.search(rb"(?m)^interactions:\s*(- +(request|response):|\[\])", file.head))


def read(file: Input, drafts: Drafts) -> None:
    from stillframe._core.evidence.importers.formats.inert_yaml import (
        load,  # PyYAML is slow to import.
    )

    interactions = (file.first if file.is_json else load(file.whole()))["interactions"]
    add_calls(drafts, (_call(each, f"/interactions/{i}") for i, each in enumerate(interactions)))


def _call(interaction: Json, place: str) -> WholeCall:
    request, response = interaction["request"], interaction["response"]
    status = response.get("status") or {"code": response["status_code"]}
    return WholeCall(
        place=place,
        method=request["method"],
        url=request["uri"],
        sent=_side(request),
        status=status["code"],
        reason=status.get("message") or "",
        received=_side(response),
    )


def _side(part: Json) -> Side:
    headers = [
        (name, value.decode("latin-1") if isinstance(value, bytes) else str(value))
        for name, values in (part.get("headers") or {}).items()
        for value in (values if isinstance(values, list) else [values])
    ]
    if "parsed_body" in part:
        return Side(headers, jsontext.dumps(part["parsed_body"]).encode(), is_plain=True)
    body = part.get("body", part.get("content"))
    if isinstance(body, dict):
        body = body["string"] if "string" in body else jsontext.dumps(body)
    return Side(headers, _joined(body), is_plain=isinstance(body, str))


def _joined(body: Any) -> bytes:
    """A body that was a file or an iterator is a list of pieces."""
    if isinstance(body, list):
        return b"".join(map(_joined, body))
    return body if isinstance(body, bytes) else as_bytes(body or "")
