"""Reads and writes the JSON of a request whose body is in pieces."""

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.pieces import CutBody
from stillframe._core.evidence.dialects.payloads import Json, parse_json_object


def parse_outline(body: CutBody) -> Json:
    """The fields of a body, with an empty string in the place of each piece."""
    return parse_json_object(b'""'.join(body[::2])) or {}


def parse_whole(body: CutBody) -> Json:
    return parse_json_object(b"".join(body)) or {}


def encode_body(fields: Json) -> CutBody:
    return (jsontext.dumps(fields).encode(),)
