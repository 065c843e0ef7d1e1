"""Events as a seal and a step index keep them, without a second copy of what is stored already.

A long text or a picture that the run has as a blob is a link to that blob. A message, a tool or a
schema that an earlier prompt had is a link to a *part*, of which the file has one copy.
"""

from collections.abc import Callable, Container, Hashable, Sequence
from functools import reduce
from hashlib import sha256
from operator import getitem
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.recent_cache import RecentCache
from stillframe._core.evidence.datamodel.events import Event, Prompt, Turn
from stillframe._core.evidence.datamodel.pieces import MIN_PIECE_SIZE
from stillframe._core.evidence.store.blobs import BlobReader
from stillframe._core.evidence.store.long_strings import (
    DATA_URL_START,
    Spelling,
    decode_base64,
    spell,
)

JsonPath = tuple[str | int, ...]
_BlobText = tuple[str, str | None] | tuple[str, str, Spelling]
"""A blob's address in hex. If the text is its base64, also what comes before that, and then the
spelling unless it is the standard one."""
_Link = tuple[JsonPath, int | _BlobText]

_MIN_TEXT_LENGTH = 512  # With escapes, so few characters can have been a long string.
_KEYS_TO_TEXTS = ("text", "url", "image", "images", "messages")
_SEEN_ONCE = -1


class PackedJson(NamedTuple):
    json: bytes
    """It has null in the place of each link."""
    links: bytes = b""
    """JSON: the path of each link, with the number of its part or with its blob."""


class EventPacker:
    """Packs the events of one run, in order. `addresses` are those of the run's blobs."""

    def __init__(self, addresses: Container[bytes]) -> None:
        self.parts: list[PackedJson] = []
        self._addresses = addresses
        self._part_numbers = RecentCache[Hashable, int]()
        self._blob_texts = RecentCache[str, _BlobText | tuple[()]]()

    def pack(self, event: Event) -> PackedJson:
        self._blob_texts.trim()
        if not isinstance(event, Prompt):
            return self._pack(event, [])
        self._part_numbers.trim()
        values: dict[JsonPath, Any] = {("messages", at): it for at, it in enumerate(event.messages)}
        values |= {("tools", at): tool for at, tool in enumerate(event.tools)}
        if type(event.schema) is dict and event.schema:
            values["schema",] = event.schema
        identities = list(map(_identify, values.values()))
        # A short prompt stays whole, to be read at a glance.
        if sum(size for _, size in identities) < MIN_PIECE_SIZE:
            return self._pack(event, [])
        links: list[_Link] = []
        for path, (identity, size) in zip(list(values), identities, strict=True):
            number = self._find_part((path[0], identity), values[path], size)
            if number != _SEEN_ONCE:
                links.append((path, number))
                values[path] = None
        rest = replace(
            event,
            messages=tuple([values["messages", at] for at in range(len(event.messages))]),
            tools=tuple([values["tools", at] for at in range(len(event.tools))]),
            schema=values.get(("schema",), event.schema),
        )
        return self._pack(rest, links)

    def _find_part(self, key: Hashable, value: object, size: int) -> int:
        """A value stays in its first place, and becomes a part when it comes again."""
        number = self._part_numbers.get(key)
        if number is None:
            return self._part_numbers.add(key, _SEEN_ONCE, size)
        if number == _SEEN_ONCE:
            number = self._part_numbers.add(key, len(self.parts), 0)
            self.parts.append(self._pack(value, []))
        return number

    def _pack(self, value: object, links: list[_Link]) -> PackedJson:
        fields = self._link_texts(msgspec.to_builtins(value), (), links)
        return PackedJson(jsontext.dumps(fields).encode(), encode_links(links))

    def _link_texts(self, value: Any, path: JsonPath, links: list[_Link]) -> Any:
        if type(value) is dict:
            for key in _KEYS_TO_TEXTS:
                if value.get(key):
                    value[key] = self._link_texts(value[key], (*path, key), links)
        elif type(value) in (list, tuple):
            return [it and self._link_texts(it, (*path, at), links) for at, it in enumerate(value)]
        elif type(value) is str and len(value) >= _MIN_TEXT_LENGTH and self._addresses:
            blob = self._blob_texts.get(value)
            if blob is None:
                blob = self._blob_texts.add(value, self._find_blob(value), len(value))
            if blob:
                links.append((path, blob))
                return None
        return value

    def _find_blob(self, text: str) -> _BlobText | tuple[()]:
        data = text.encode(errors="surrogatepass")
        start = DATA_URL_START.match(data)
        prefix = start[0] if start else b""
        spelling, content = decode_base64(data[len(prefix) :]) or ("raw", data)
        address = sha256(content).digest()
        if address not in self._addresses:
            return ()
        if spelling == "raw":
            return address.hex(), None
        link = address.hex(), prefix.decode()
        return link if spelling == "base64" else (*link, spelling)


def _identify(value: object) -> tuple[Hashable, int]:
    """What tells a value from any other, and its size. `==` would take 1 for true."""
    if not isinstance(value, Turn):
        text = repr(value)
        return text, len(text)
    rest = repr((value.role, value.tool_calls, value.answers, value.reasoning, value.extra))
    size = len(value.text) + len(rest) + sum([len(image.url) for image in value.images])
    return (value.text, value.images, rest), size


def encode_links(links: Sequence[_Link]) -> bytes:
    return jsontext.dumps(links).encode() if links else b""


def follow_links(value: Any, links: bytes, follow: Callable[[Any, Any], object]) -> None:
    """At each link's path, put what `follow` makes of its target and of what is there now."""
    for (*parents, last), target in jsontext.parse(links) if links else ():
        container = reduce(getitem, parents, value)
        container[last] = follow(target, container[last])


class EventUnpacker:
    """Reads what an `EventPacker` made. Raises Damage if a blob is not intact."""

    def __init__(self, blobs: BlobReader | None) -> None:
        self._blobs = blobs
        self._texts = RecentCache[tuple[str, ...], str]()

    def trim(self) -> None:
        """Call this between steps."""
        self._texts.trim()

    def unpack(self, packed: PackedJson, read_part: Callable[[int], object]) -> Any:
        """The JSON value. `read_part` gives what is to stand in the place of a part."""
        value = jsontext.parse(packed.json.decode())
        follow_links(
            value,
            packed.links,
            lambda target, _: read_part(target) if type(target) is int else self._read(*target),
        )
        return value

    def _read(self, address: str, prefix: str | None, spelling: Spelling = "base64") -> str:
        key = (address,) if prefix is None else (address, prefix, spelling)
        if known := self._texts.get(key):
            return known
        assert self._blobs
        data = self._blobs.get(bytes.fromhex(address))
        if prefix is not None:
            data = prefix.encode() + spell(data, spelling)
        return self._texts.add(key, data.decode(errors="surrogatepass"), len(data))
