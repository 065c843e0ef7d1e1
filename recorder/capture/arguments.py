"""The arguments of a service, without what differs by itself from run to run."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.launched import LaunchedServices, ServiceArguments
from stillframe._core.recorder.draws.feed import DrawFeed
from stillframe._core.recorder.draws.renderings import MIN_LONG, render
from stillframe._core.recorder.draws.search import RenderingIndex, Span

_PORT_FLAG = re.compile(r"--([\w-]+-)?port")
_PROFILE_FLAG = re.compile(r"--?(user-?data-?dir|profile(-root)?)", re.IGNORECASE)
_EXECUTABLE_FLAG = re.compile(r"--(executable-?path|binary)", re.IGNORECASE)
_FEATURES_FLAG = re.compile(r"--(en|dis)able-[\w-]*features")
_BROWSER_URL = re.compile(r"ws://(127\.0\.0\.1|localhost):\d+/devtools/browser/[\w-]*")
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/var/folders", "/dev/shm")
# A shorter number, such as a process id, can be a window's width by chance.
_MIN_NUMBER_DIGITS = 5
_MAX_DRAWS = 10_000


def describe_services(
    started: Sequence[tuple[ServiceArguments, int]], feed: DrawFeed, places: Mapping[str, str]
) -> LaunchedServices:
    """Each service comes with the number of draws that were made before it started."""
    draws = feed.read(0)
    services = []
    index, indexed = RenderingIndex(), 0
    for service, count in started:
        for draw in draws[max(indexed, count - _MAX_DRAWS) : count]:
            for rendering in render(draw):
                index.add(rendering)
        indexed = count
        words = (_hide_drawn(word, index) for word in _settle(service))
        services.append(replace(service, words=tuple(words)))
    known = {"tmp": tempfile.gettempdir(), "home": os.environ.get("HOME", ""), **feed.folders}
    return LaunchedServices(services=services, places=known | dict(places))


def _settle(service: ServiceArguments) -> Iterator[str]:
    words = iter(service.words)
    for word in words:
        flag, has_value, value = word.partition("=")
        is_port = service.kind == "browser" and _PORT_FLAG.fullmatch(flag)
        if is_port or _EXECUTABLE_FLAG.fullmatch(flag):
            if not has_value:
                next(words, None)
            yield flag
        elif _PROFILE_FLAG.fullmatch(flag):
            folder = value if has_value else next(words, "")
            yield f"{flag}={'<temporary>' if _is_temporary(folder) else folder}"
        elif _FEATURES_FLAG.fullmatch(flag):
            yield f"{flag}={','.join(sorted(value.split(',')))}"
        elif Path(word).is_absolute() and Path(word).name == service.tap:
            yield service.tap  # The server's own script, wherever it is installed.
        else:
            yield _BROWSER_URL.sub("<browser>", word)


def _is_temporary(folder: str) -> bool:
    return any(map(Path(folder).is_relative_to, (tempfile.gettempdir(), *_TEMPORARY_FOLDERS)))


def _hide_drawn(word: str, index: RenderingIndex) -> str:
    text = word.encode(errors="backslashreplace")
    pieces, position, end = [], 0, 0
    while index.by_gram and position < len(text):
        spans = (it for it in index.spans_at(text, position) if it.end > position)
        if span := next((it for it in spans if _is_no_chance(it, text)), None):
            pieces += [text[end : span.start], b"<drawn>"]
            position = end = span.end
        else:
            position += 1
    return b"".join([*pieces, text[end:]]).decode(errors="replace")


def _is_no_chance(span: Span, text: bytes) -> bool:
    neighbours = text[: span.start][-1:] + text[span.end :][:1]
    if span.rendering.kind != "number":
        return span.is_whole or span.length >= MIN_LONG or not re.search(rb"[^\W_]", neighbours)
    is_alone = not re.search(rb"\d", neighbours)
    is_in_path = b"/" in text and b"://" not in text and span.length > 2
    return span.is_whole and is_alone and (span.length >= _MIN_NUMBER_DIGITS or is_in_path)
