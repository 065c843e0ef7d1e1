"""AWS's binary event stream, `application/vnd.amazon.eventstream`.

A message is a prelude (its own length, that of its headers, and a CRC-32 of the two), the
headers, the payload, and a CRC-32 of all that.
"""

import struct
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from zlib import crc32

_PRELUDE = struct.Struct("!III")
_CHECKSUM_SIZE = 4
_STRING_TYPE = 7


class EventMessage(NamedTuple):
    """One message of a stream."""

    headers: dict[str, str]
    payload: bytes


def is_event_stream(data: bytes) -> bool:
    """Whether the data begins with a prelude whose checksum is right."""
    return _read_prelude(data, 0) is not None


def parse(data: bytes) -> tuple[list[EventMessage], bytes]:
    """The whole messages at the start of a stream, and the bytes after them.

    A payload's checksum is not checked, since masking a credential may have made it wrong.
    """
    messages = []
    parsed_to = 0
    for start, payload_start, end in _locate_messages(data):
        headers = _parse_headers(data[start + _PRELUDE.size : payload_start])
        if headers is None:
            break
        messages.append(EventMessage(headers, data[payload_start : end - _CHECKSUM_SIZE]))
        parsed_to = end
    return messages, data[parsed_to:]


def encode(headers: Mapping[str, str], payload: bytes) -> bytes:
    """One message."""
    encoded = b"".join(_encode_header(name, value) for name, value in headers.items())
    length = _PRELUDE.size + len(encoded) + len(payload) + _CHECKSUM_SIZE
    prelude = _with_checksum(struct.pack("!II", length, len(encoded)))
    return _with_checksum(prelude + encoded + payload)


def with_fresh_checksums(data: bytes) -> bytes:
    """Mend the checksums of the whole messages at the start of data that was edited in place."""
    messages = [
        _with_checksum(data[start : end - _CHECKSUM_SIZE])
        for start, _, end in _locate_messages(data)
    ]
    return b"".join(messages) + data[sum(map(len, messages)) :]


def _locate_messages(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Where each whole message starts, where its payload does, and where it ends."""
    start = 0
    while prelude := _read_prelude(data, start):
        length, headers_length = prelude
        if start + length > len(data):
            return
        yield start, start + _PRELUDE.size + headers_length, start + length
        start += length


def _read_prelude(data: bytes, start: int) -> tuple[int, int] | None:
    if len(data) < start + _PRELUDE.size:
        return None
    length, headers_length, checksum = _PRELUDE.unpack_from(data, start)
    is_long_enough = length >= _PRELUDE.size + headers_length + _CHECKSUM_SIZE
    if is_long_enough and checksum == crc32(data[start : start + _PRELUDE.size - _CHECKSUM_SIZE]):
        return length, headers_length
    return None


def _parse_headers(data: bytes) -> dict[str, str] | None:
    """None if they are malformed, or if one is not a string. Bedrock sends only strings."""
    headers = {}
    while data:
        name_end = 1 + data[0]
        value_start = name_end + 3  # After a byte for the type, and two for the length.
        value_end = value_start + int.from_bytes(data[name_end + 1 : value_start])
        if value_end > len(data) or data[name_end] != _STRING_TYPE:
            return None
        name, value = data[1:name_end], data[value_start:value_end]
        headers[name.decode(errors="replace")] = value.decode(errors="replace")
        data = data[value_end:]
    return headers


def _encode_header(name: str, value: str) -> bytes:
    # A bundle can hold any text here. What does not fit its length field is cut.
    key = name.encode(errors="replace")[:0xFF]
    text = value.encode(errors="replace")[:0xFFFF]
    return bytes([len(key)]) + key + struct.pack("!BH", _STRING_TYPE, len(text)) + text


def _with_checksum(data: bytes) -> bytes:
    return data + crc32(data).to_bytes(_CHECKSUM_SIZE)
