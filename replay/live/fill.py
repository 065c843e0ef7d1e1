"""`--fill`: answers a request that the pages lack from the live site, where that is sure to be
the page that the recording would have held.
"""

import asyncio
import re
from collections.abc import Collection, Sequence
from urllib.parse import unquote_plus

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.text import one_line
from stillframe._core.evidence.datamodel.entries import Facts, Request, header_value
from stillframe._core.evidence.datamodel.events import Note, to_entry
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.page_calls import origin_of_url
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.pages.capture import PAGES_TOPIC
from stillframe._core.replay.live import roles
from stillframe._core.replay.live.archive import Miss, PageArchive
from stillframe._core.replay.live.page_index import RecordedCall, RunPages
from stillframe._core.replay.live.site_state import lasting_writes
from stillframe._core.replay.site.likeness import asks_to_sign_in, has_same_content, text_of
from stillframe._core.replay.site.link_rules import Link, find_reason_to_avoid
from stillframe._core.replay.site.reader import NotFetched, SiteReader, to_entries

FILLED_TOPIC = "filled"
"""One such fact stands for each reply that a live replay fetched from the live site."""

_MAX_WITNESSES = 5
_MAX_FILLS = 500
_MASK = "REDACTED"


def choose_fill_sites(pool: Sequence[RunPages], named: Collection[str]) -> set[str]:
    """The origins that may be asked: those that answered a recording made here, and those named."""
    for url in named:
        if not re.match(r"(?i)https?://[^/\s]", url):
            raise BadInput(f"--fill-from is {url!r}. Give a site, such as https://example.org.")
    recorded_here = (pages for pages in pool if pages.run.header.origin == "record")
    urls = {call.request.target for pages in recorded_here for call in pages.calls if call.reply}
    if not urls and not named:
        raise BadInput(
            f"{pool[0].run.reference} was not recorded here, and an address in it is not used "
            "unasked. Name the site that may be read: --fill-from https://example.org"
        )
    return set(map(origin_of_url, [*urls, *named]))


class PageFiller:
    """It asks only the origins in `sites`, and logs what they answer in the new run."""

    def __init__(self, archive: PageArchive, sites: Collection[str], log: EntryLog) -> None:
        self.filled: list[str] = []
        self._archive = archive
        self._own = archive.own
        self._sites = sites
        self._log = log
        self._reader = SiteReader()
        self._lock = asyncio.Lock()
        self._witnessed: list[Call] | NotFetched | None = None

    async def answer(self, request: Request, miss: Miss) -> Call | Miss:
        """The live site's reply, or else the miss with the reason why there is none."""
        if miss.is_write or request.method != "GET" or self._own.pages.cannot_matter(request):
            return miss
        async with self._lock:
            found = self._archive.take_call(request)  # It may have been fetched meanwhile.
            if not isinstance(found, Miss):
                return found
            try:
                return await self._fill(request, found)
            except NotFetched as error:
                return found._replace(reason=f"{found.reason} It was not filled: {error}.")

    async def _fill(self, request: Request, miss: Miss) -> Call:
        self._check_request(request, miss)
        if self._witnessed is None:
            try:
                self._witnessed = await asyncio.to_thread(self._compare_witnesses)
            except NotFetched as error:
                self._witnessed = error
        if isinstance(self._witnessed, NotFetched):
            raise self._witnessed
        is_page = roles.is_navigation(request)
        call = await asyncio.to_thread(self._get, request, is_page)
        self._check_reply(request, call, self._witnessed)
        entries = to_entries(request, call)
        address = f"GET {miss.request.target}"
        if not self.filled:
            self._log.add([Facts.of(PAGES_TOPIC, {})])
        self.filled.append(address)
        self._log.add(entries, call=self._log.new_call_number())
        self._log.add([Facts.of(FILLED_TOPIC, {"request": address})])
        if is_page or len(self.filled) == 1:
            note = Note(by="stillframe", text=f"Filled from the live site: {address}")
            self._log.add([to_entry(note)])
        call.request = request
        self._archive.add(call)
        return call

    def _get(self, request: Request, is_page: bool) -> Call:
        """A frozen page holds a mask in place of each secret, which is of no use to the site."""
        headers = {name: value for name, value in request.headers if _MASK not in value}
        cookies = header_value(request.headers, "cookie").split("; ")
        if plain := "; ".join(cookie for cookie in cookies if _MASK not in cookie):
            headers["cookie"] = plain
        return self._reader.get(request.target, headers, is_page=is_page)

    def _check_request(self, request: Request, miss: Miss) -> None:
        own = self._own.pages
        if origin_of_url(request.target) not in self._sites:
            raise NotFetched("that is not one of the sites that were recorded here, or named")
        if reason := find_reason_to_avoid(Link(request.target)):
            raise NotFetched(f"its address suggests that it {reason}. Record a run that opens it")
        if _MASK in miss.request.target or header_value(request.headers, "authorization"):
            raise NotFetched("it needs a credential, and those are not kept")
        if len(lasting_writes(own.writes)) < len(own.writes):
            raise NotFetched("the recorded run signed in, and its cookies are not kept")
        if not miss.can_fill:
            raise NotFetched("the live site has had other writes than this run has made")
        for track in self._archive.tracks:
            if track.pages.started > own.started and lasting_writes(track.pages.writes):
                raise NotFetched(f"{track.pages.run.header.label} has written to the site since")
        if len(self.filled) >= _MAX_FILLS:
            raise NotFetched(f"one run fills at most {_MAX_FILLS} replies")

    def _check_reply(self, request: Request, call: Call, witnesses: Sequence[Call]) -> None:
        assert call.reply
        if (call.status or 0) >= 500:
            raise NotFetched(f"the site answered {call.status}")
        if roles.request_role(request, call.reply) is roles.Role.WRITE:
            self._witnessed = NotFetched(f"a GET of {request.target} may have changed the site")
            raise self._witnessed
        # Where the recorded pages ask for it too, the recorded run was not signed in either.
        is_data = not roles.is_asset(request, call.reply)
        if is_data and asks_to_sign_in(call) and not all(map(asks_to_sign_in, witnesses)):
            raise NotFetched("the live site asks to sign in, and the recorded run may have been")

    def _compare_witnesses(self) -> list[Call]:
        """Load some recorded pages again. Returns them, if the site still shows the same."""
        witnesses = [(it, it.read()) for it in self._list_witnesses()[:_MAX_WITNESSES]]
        if not witnesses:
            raise NotFetched("no recorded page can be loaded again, to compare the site with")
        if self._own.pages.writes and not any(self._shows_last_write(*it) for it in witnesses):
            raise NotFetched("no recorded page tells whether the site still has the last write")
        for _, recorded in witnesses:
            request = recorded.request
            if not has_same_content(recorded, self._get(request, True)):
                address = one_line(request.target, 200)
                raise NotFetched(
                    f"{address} is not as it was recorded, so the site has changed or needs a login"
                )
        return [recorded for _, recorded in witnesses]

    def _list_witnesses(self) -> list[RecordedCall]:
        """The documents and data of the state in which the recording left the site."""
        pages = self._own.pages
        last_by_url = {}
        for call in pages.calls:
            url = call.request.target
            kind = header_value(call.reply.headers, "content-type") if call.reply else ""
            if (
                call.state == len(pages.writes)
                and call.request.method == "GET"
                and call.reply
                and call.reply.status == 200
                and re.search("html|json", kind)
                and origin_of_url(url) in self._sites
                and not (_MASK in url or find_reason_to_avoid(Link(url)))
            ):
                last_by_url[url] = call
        return list(last_by_url.values())

    def _shows_last_write(self, witness: RecordedCall, recorded: Call) -> bool:
        """Whether it was another before that write, or else holds a value that the write sent."""
        pages = self._own.pages
        before = [it for it in pages.calls if it.key == witness.key and it.state < witness.state]
        if before and before[-1].state == witness.state - 1:
            return not has_same_content(before[-1].read(), recorded)
        sent = unquote_plus(pages.writes[-1].call.request.body.decode(errors="replace"))
        values = re.findall(r'(?:=|": ?")([^&"]{4,})', sent)
        text = text_of(recorded)
        return any(value in text and value not in witness.request.target for value in values)
