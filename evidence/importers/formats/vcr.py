"""Imports vcrpy's cassettes, in YAML or JSON."""

import re
from typing import Any

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.importers.importer import Importer
from stillframe._core.evidence.importers.input_file import InputFile
from stillframe._core.evidence.importers.parsers.traffic import (
    HttpExchange,
    HttpMessage,
    add_traffic_run,
    to_bytes,
)
from stillframe._core.evidence.importers.run_builder import RunCollector

_YAML_START = re.compile(rb"(?m)^interactions:\s*(- +(request|response):|\[\])")


def recognises(file: InputFile) -> bool:
    if file.is_json:
        return file.first_record.keys() == {"interactions", "version"}
    return bool(_YAML_START.search(file.head))


def read(file: InputFile, runs: RunCollector) -> None:
    # PyYAML is slow to import, and every importer is imported for every file.
    from stillframe._core.evidence.importers.parsers.safe_yaml import parse_yaml

    cassette = file.first_record if file.is_json else parse_yaml(file.read_text())
    exchanges = (
        _parse_interaction(interaction, f"/interactions/{index}")
        for index, interaction in enumerate(cassette["interactions"])
    )
    add_traffic_run(runs, exchanges)


IMPORTER = Importer("a vcrpy cassette", recognises, read, order=80)


def _parse_interaction(interaction: Json, place: str) -> HttpExchange:
    request, response = interaction["request"], interaction["response"]
    status = response.get("status") or {"code": response["status_code"]}
    return HttpExchange(
        place=place,
        method=request["method"],
        url=request["uri"],
        request=_parse_message(request),
        status=status["code"],
        reason=status.get("message") or "",
        response=_parse_message(response),
    )


def _parse_message(message: Json) -> HttpMessage:
    headers = [
        (name, value.decode("latin-1") if isinstance(value, bytes) else str(value))
        for name, values in (message.get("headers") or {}).items()
        for value in (values if isinstance(values, list) else [values])
    ]
    if "parsed_body" in message:
        return HttpMessage(
            headers, jsontext.dumps(message["parsed_body"]).encode(), is_decoded=True
        )
    body = message.get("body", message.get("content"))
    if isinstance(body, dict):
        body = body["string"] if "string" in body else jsontext.dumps(body)
    return HttpMessage(headers, _join_body(body), is_decoded=isinstance(body, str))


def _join_body(body: Any) -> bytes:
    """A body that was a file or an iterator is a list of pieces."""
    if isinstance(body, list):
        return b"".join(map(_join_body, body))
    return body if isinstance(body, bytes) else to_bytes(body or "")
