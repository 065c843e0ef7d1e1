"""`stillframe pages`: opens each recorded page frozen, and compares it with what was seen then."""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import Facts, header_value
from stillframe._core.evidence.datamodel.events import Effect, Snapshot
from stillframe._core.evidence.run import Run
from stillframe._core.recorder.pages.devtools import DevToolsError, Json
from stillframe._core.replay.live import roles
from stillframe._core.replay.live.archive import PageArchive
from stillframe._core.replay.live.page_index import RecordedCall, RunPages
from stillframe._core.replay.routes.explore import EXPLORING_TOPIC
from stillframe._core.replay.routes.tab import OwnTab
from stillframe._core.replay.site.likeness import visible_text, without_passing_time

MIN_TEXT_MATCH = 0.98
MIN_PICTURE_MATCH = 0.9

_QUIET_SECONDS = 0.5
_RETRIES = 3
_MAX_LOST_WORDS = 20
_COMPARE_PICTURES = Path(__file__).with_name("compare_pictures.js")
# What an outline has around the page's own words: handles, states, addresses, and each line's role.
_OUTLINE_MARKS = re.compile(r"(?m)\[[^\]\n]*\]|^\s*- /\w+:.*|^\s*(- )?[\w-]+(?=:| \"| \[|$)")
# A still calls a field that has no label by its name.
_FIELD_NAMES = "[...document.querySelectorAll('input, select, textarea')].map(it => it.name).join()"
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_]+")


class PageCheck(Struct, frozen=True, kw_only=True):
    """How one recorded page looks when it is frozen."""

    run: str
    url: str
    verdict: Literal["matches", "differs", "not checked"]
    text: float | None = None
    """The share of the recorded words that the frozen page has. None if none were recorded."""
    picture: float | None = None
    """The share of the picture that is the same, not counting where both are background."""
    lost_words: tuple[str, ...] = ()
    """The first of the recorded words that the frozen page lacks."""
    missing: tuple[str, ...] = ()
    """What the frozen page asked for in vain."""
    reason: str | None = None
    """Why it did not load, or was not checked."""


@dataclass
class _RecordedPage:
    call: RecordedCall
    looks: list[Snapshot] = field(default_factory=list)
    """Those that were taken before the agent acted on the page."""


async def check_pages_in(tab: OwnTab, archive: PageArchive) -> list[PageCheck]:
    """`tab` is in a browser that is served by the archive."""
    pages = archive.own.pages
    return [await _check(tab, archive, page) for page in _list_pages(pages)]


def list_documents(pages: RunPages) -> list[RecordedCall]:
    """The HTML documents that the browser was shown, without those that were explored later."""
    entries = enumerate(pages.run.entries())
    explored = (at for at, it in entries if isinstance(it, Facts) and it.topic == EXPLORING_TOPIC)
    end = next(explored, float("inf"))
    return [call for call in pages.calls if call.entries[0] < end and _is_document(call)]


def _is_document(call: RecordedCall) -> bool:
    if not call.reply or 300 <= call.reply.status < 400:
        return False
    if header_value(call.request.headers, "accept") and not roles.is_navigation(call.request):
        return False
    return "html" in header_value(call.reply.headers, "content-type").lower()


def _list_pages(pages: RunPages) -> list[_RecordedPage]:
    """Each document once for each state of the site: its first visit at which it was looked at."""
    visits = [_RecordedPage(call) for call in list_documents(pages)]
    _add_looks(pages.run, visits)
    unique: dict[tuple[bytes, int], _RecordedPage] = {}
    for visit in visits:
        key = visit.call.key, visit.call.state
        if key not in unique or (visit.looks and not unique[key].looks):
            unique[key] = visit
    return list(unique.values())


def _add_looks(run: Run, visits: Sequence[_RecordedPage]) -> None:
    acted_at = -1
    for event in run.events():
        if isinstance(event, Effect) and event.entries:
            acted_at = event.entries[0]
        elif isinstance(event, Snapshot) and event.entries and not event.error:
            fresh = [it for it in visits if acted_at < it.call.entries[0] < event.entries[-1]]
            if event.url:
                address = event.url.partition("#")[0]
                fresh = [it for it in fresh if it.call.request.target == address][-1:]
            if fresh:  # Any after the first are its frames.
                fresh[0].looks.append(event)


async def _check(tab: OwnTab, archive: PageArchive, page: _RecordedPage) -> PageCheck:
    request = page.call.request
    run = page.call.run.reference
    if request.method != "GET":
        reason = f"it is the reply to a {request.method}"
        return PageCheck(run=run, url=request.target, verdict="not checked", reason=reason)
    still = next((look for look in reversed(page.looks) if look.is_still and look.image), None)
    await _fit_viewport(tab, still)
    await tab.load("about:blank", 0)
    archive.move_to(page.call.entries[0])
    archive.gaps.missing.clear()
    error = await tab.load(request.target, _QUIET_SECONDS)
    text = picture = None
    lost: list[str] = []
    for _ in range(0 if error else _RETRIES):  # The agent may have looked later than we do.
        text, lost = await _compare_text(tab, page.looks)
        picture = await _compare_picture(tab, page.looks)
        if _matches(text, picture):
            break
        await asyncio.sleep(_QUIET_SECONDS)
    verdict: Literal["matches", "differs", "not checked"] = "differs"
    if not error and text is None and picture is None:
        verdict, error = "not checked", "no text or picture of it was recorded"
    elif not error and _matches(text, picture):
        verdict = "matches"
    return PageCheck(
        run=run,
        url=request.target,
        verdict=verdict,
        text=text,
        picture=picture,
        lost_words=tuple(lost[:_MAX_LOST_WORDS]),
        missing=tuple(archive.gaps.missing),
        reason=error,
    )


def _matches(text: float | None, picture: float | None) -> bool:
    has_text = text is None or text >= MIN_TEXT_MATCH
    return has_text and (picture is None or picture >= MIN_PICTURE_MATCH)


async def _fit_viewport(tab: OwnTab, still: Snapshot | None) -> None:
    box = still.elements[0].box if still and still.elements else None
    if box:
        await _set_viewport(tab, box.width, box.height)


async def _set_viewport(tab: OwnTab, width: int, height: int) -> None:
    size = {"width": width, "height": height}
    await tab.call("Emulation.setDeviceMetricsOverride", **size, deviceScaleFactor=1, mobile=False)


async def _compare_text(tab: OwnTab, looks: Sequence[Snapshot]) -> tuple[float | None, list[str]]:
    recorded: Counter[str] = Counter()
    for look in looks:
        recorded |= Counter(_words(_recorded_text(look)))
    # A title alone says nothing of the page under it.
    titles = {word for look in looks for word in _words(look.title or "")}
    if recorded.keys() <= titles:
        return None, []
    has_source = any(_is_source(look) or look.how.startswith("DOM") for look in looks)
    shown = set(_words("\n".join([text async for text in _read_texts(tab, has_source)])))
    lost = [word for word in recorded if word not in shown]
    return 1 - len(lost) / len(recorded), lost


def _recorded_text(look: Snapshot) -> str:
    if _is_source(look):
        return visible_text(look.text)
    names = "\n".join(element.name for element in look.elements)
    text = _OUTLINE_MARKS.sub(" ", look.text) if look.elements else look.text
    return f"{names}\n{text}"


def _is_source(look: Snapshot) -> bool:
    return look.text.lstrip().startswith("<")


async def _read_texts(tab: OwnTab, with_hidden: bool) -> AsyncIterator[str]:
    """What a person or a screen reader is shown, in the page and its frames."""
    yield str(await tab.evaluate("`${document.title} ${document.body?.innerText}`"))
    yield str(await tab.evaluate(_FIELD_NAMES))
    if with_hidden:
        yield visible_text(str(await tab.evaluate("document.documentElement.outerHTML")))
    with suppress(DevToolsError):
        for frame in _list_frames((await tab.call("Page.getFrameTree"))["frameTree"]):
            for node in (await tab.call("Accessibility.getFullAXTree", frameId=frame))["nodes"]:
                yield " ".join(str(node.get(it, {}).get("value", "")) for it in ("name", "value"))


def _list_frames(tree: Json) -> Iterator[str]:
    yield tree["frame"]["id"]
    for child in tree.get("childFrames", ()):
        yield from _list_frames(child)


def _words(text: str) -> list[str]:
    return _WORD.findall(without_passing_time(text).casefold())


async def _compare_picture(tab: OwnTab, looks: Sequence[Snapshot]) -> float | None:
    """The browser decodes both pictures, so that no imaging library is needed."""
    pictured = [look for look in looks if look.image and look.image.url.startswith("data:image/")]
    if not pictured:
        return None
    look = max(reversed(pictured), key=lambda look: look.is_still)
    assert look.image
    script, recorded = _COMPARE_PICTURES.read_text(), jsontext.dumps(look.image.url)
    if not look.is_still:
        size = await tab.evaluate(f"({script})({recorded})")
        if not size:
            return None
        await _set_viewport(tab, *size)
    shares = []
    with suppress(DevToolsError):
        for is_hidden in False, True:  # Playwright and Puppeteer hide them, and others do not.
            await tab.call("Emulation.setScrollbarsHidden", hidden=is_hidden)
            shot = (await tab.call("Page.captureScreenshot", format="png"))["data"]
            share = await tab.evaluate(f'({script})({recorded}, "data:image/png;base64,{shot}")')
            if isinstance(share, int | float):
                shares.append(float(share))
            if share == 1:
                break
    return max(shares, default=None)
