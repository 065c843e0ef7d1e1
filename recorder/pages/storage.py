"""Capturing the cookies and local storage that the browser had before the run, secrets masked."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.cookies import is_secret_name, mask_value
from stillframe._core.evidence.datamodel.entries import Facts
from stillframe._core.recorder.log import EntryLog
from stillframe._core.recorder.pages.cookies import CookieCapture
from stillframe._core.recorder.pages.devtools import DevToolsClient, Json
from stillframe._core.recorder.pages.targets import Context, ScriptPart

STORAGE_TOPIC = "page-storage"

_SCRIPT = Path(__file__).with_name("storage.js")
_COOKIE_FIELDS = ("name", "domain", "path", "secure", "httpOnly", "sameSite")


class SavedStorage(Struct, omit_defaults=True):
    """Either some cookies, as DevTools takes them, or the local storage of one origin."""

    cookies: list[Json] = []
    origin: str = ""
    items: dict[str, str] = {}


def storage_script(saved: dict[str, dict[str, str]] | None = None) -> ScriptPart:
    """With nothing `saved`, it is the script for a live site."""
    return ScriptPart(_SCRIPT, {"saved": saved})


class StorageCapture:
    """A profile may be signed in to many sites. Only those that the run loads from are kept."""

    def __init__(self, log: EntryLog, echoed: CookieCapture) -> None:
        self._log = log
        self._echoed = echoed
        self._unused_cookies: list[Json] = []
        self._hosts: set[str] = set()
        self._origins: set[str] = set()

    async def read_cookies(self, browser: DevToolsClient) -> None:
        self._unused_cookies += (await browser.call("Storage.getCookies"))["cookies"]
        self._hosts.clear()

    def note_request(self, url: str) -> None:
        host = urlsplit(url).hostname or ""
        if host in self._hosts:
            return
        self._hosts.add(host)
        used = [cookie for cookie in self._unused_cookies if _is_sent_to(host, cookie["domain"])]
        if used:
            self._unused_cookies = [it for it in self._unused_cookies if it not in used]
            saved = SavedStorage(cookies=[self._mask_cookie(cookie) for cookie in used])
            self._log.add([Facts.of(STORAGE_TOPIC, saved)])

    def on_report(self, _: Context, report: Json) -> None:
        with suppress(msgspec.ValidationError):
            found = msgspec.convert(report, SavedStorage)
            # A later report would hold what the run itself has stored.
            if found.origin not in self._origins and found.items:
                items = {key: self._mask_item(key, text) for key, text in found.items.items()}
                self._log.add([Facts.of(STORAGE_TOPIC, SavedStorage([], found.origin, items))])
            self._origins.add(found.origin)

    def _mask_cookie(self, cookie: Json) -> Json:
        if not cookie["httpOnly"]:
            self._echoed.learn(cookie["name"], cookie["value"])
        value = mask_value(cookie["name"], cookie["value"], is_http_only=cookie["httpOnly"])
        return {field: cookie[field] for field in _COOKIE_FIELDS if field in cookie} | {
            "value": value
        }

    def _mask_item(self, key: str, text: str) -> str:
        """JSON keeps its shape, so that the page can still parse it."""
        parsed = jsontext.try_loads(text) if text.startswith(("{", "[", '"')) else None
        if parsed is None:
            return self._mask_string(key, text)
        return jsontext.dumps(self._mask_json(key, parsed))

    def _mask_json(self, name: str, value: object) -> object:
        if isinstance(value, dict):
            # All that lies under a secret's name is masked, such as `token.value`.
            outer = f"{name}." if is_secret_name(name) else ""
            return {key: self._mask_json(outer + key, item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._mask_json(name, item) for item in value]
        return self._mask_string(name, value) if isinstance(value, str) else value

    def _mask_string(self, name: str, value: str) -> str:
        if any(map(str.isdigit, value)) and not any(map(str.isspace, value)):
            self._echoed.learn(name.rpartition(".")[2], value)
        return mask_value(name, value)


def _is_sent_to(host: str, domain: str) -> bool:
    return f".{host}".endswith(domain) if domain.startswith(".") else host == domain
