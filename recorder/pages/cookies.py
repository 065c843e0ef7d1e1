"""Capturing the cookies that replies set, which the browser leaves out of a paused reply."""

from urllib.parse import quote, unquote

from msgspec.structs import replace

from stillframe._core.evidence.base import cookies
from stillframe._core.evidence.datamodel.entries import Headers, Reply, Request, Traffic
from stillframe._core.recorder.pages.devtools import DevToolsClient, Json

_MASK = b"REDACTED"
# A shorter value may well be a word on a page.
_MIN_ECHOED_LENGTH = 12
# Each costs a search of every body, and a site may set a new one in every reply.
_MAX_ECHOED = 32
_MAX_WAITING = 1024


class CookieCapture:
    """A frozen page reads a mask from a secret cookie, and sends that on. So that this matches,
    the value is masked in the rest of the page's traffic too.
    """

    def __init__(self) -> None:
        self._lines: dict[str, list[str]] = {}
        """By request id, the Set-Cookie headers of a reply that is yet to be paused."""
        self._echoed: dict[bytes, None] = {}  # An ordered set.

    async def observe(self, event: Json) -> None:
        """Take a Network.responseReceivedExtraInfo event."""
        blocked = {cookie["cookieLine"] for cookie in event.get("blockedCookies", ())}
        values = (text for name, text in event["headers"].items() if name.lower() == "set-cookie")
        lines = [line for text in values for line in text.split("\n") if line not in blocked]
        for name, value, attributes in map(cookies.split_set_cookie, lines):
            if not cookies.is_http_only(attributes):
                self.learn(name, value)
        self._lines[event["requestId"]] = lines
        if len(self._lines) > _MAX_WAITING:
            del self._lines[next(iter(self._lines))]

    async def take_headers(self, browser: DevToolsClient, paused: Json) -> Headers:
        """The Set-Cookie headers of a paused reply."""
        request_id = paused.get("networkId", "")
        if request_id and request_id not in self._lines:
            # The event may still be on its way. For a reply from the cache there is none.
            await browser.call("Browser.getVersion")
        return tuple(("Set-Cookie", line) for line in self._lines.pop(request_id, ()))

    def learn(self, name: str, value: str) -> None:
        """Note a value that the page's scripts can read."""
        if cookies.is_secret_name(name) and len(value) >= _MIN_ECHOED_LENGTH:
            self.learn_token(value.strip('"'))

    def learn_token(self, value: str) -> None:
        """Note a value of which a frozen page gets only the mask."""
        for form in quote(value, safe=""), value, unquote(value):
            self._echoed.pop(encoded := form.encode(errors="replace"), None)
            self._echoed[encoded] = None
        while len(self._echoed) > _MAX_ECHOED:
            del self._echoed[next(iter(self._echoed))]

    def mask(self, data: bytes) -> bytes:
        for value in self._echoed:
            data = data.replace(value, _MASK)
        return data

    def mask_entry(self, entry: Traffic) -> Traffic:
        if not self._echoed:
            return entry
        if isinstance(entry, Request):
            entry = replace(entry, target=self._mask_text(entry.target))
        if isinstance(entry, Request | Reply):
            headers = tuple((name, self._mask_text(value)) for name, value in entry.headers)
            entry = replace(entry, headers=headers)
        return replace(entry, body=self.mask(entry.body))

    def _mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="replace")).decode(errors="replace")
