"""What a page's request or message does to its site. When in doubt, it is a write."""

import re
from enum import Enum, auto
from typing import Any
from urllib.parse import unquote, urlsplit

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.datamodel.entries import Reply, Request, header_value
from stillframe._core.replay.match import forms


class Role(Enum):
    READ = auto()
    WRITE = auto()
    UPKEEP = auto()
    """A page's own housekeeping, such as a heartbeat. It needs an answer, and changes no page."""
    REPORT = auto()
    """Analytics, whose answer nothing waits for."""


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])", re.IGNORECASE)


_SAFE_METHODS = {"GET", "HEAD", "OPTIONS", "PROPFIND", "REPORT", "SEARCH", "QUERY"}
_SIGN_IN = _words("log[-_]?[io]n|sign[-_]?in|authenticate")
_SIGN_OUT = _words("log[-_]?(?:out|off)|sign[-_]?out")
_UNDOING = _words(f"{_SIGN_OUT.pattern}|delete|remove|undo|revert|cancel|clear|toggle")
_CHANGING = _words(
    f"{_UNDOING.pattern}|add|create|saved?|autosave|drafts?|update|set|submit|vote|like|buy|confirm"
    "|(?:un)?subscribe"
)
_WRITING_PATH = re.compile(r"(?i)/(?:add|delete|remove|save|toggle|vote)(?:\.php)?$")
# These are matched against the last part of a path, or the value of a field that names the action.
_SEARCH = re.compile(
    r"(?i:_?[mq]?search|autocomplete|suggest(?:ions)?|typeahead|lookup)"
    r"|(?!.*(?i:create))(?:[Gg]et|[Ff]etch)(?:[A-Z_]\w*)?"
)
_HEARTBEAT = re.compile(r"(?i)heart[-_]?beat|keep[-_]?alive|ping|pong")
_ANALYTICS = re.compile(r"(?i)analytics|telemetry|beacon|collect|track|rum|pageview|csp-report")
_ACTION_FIELDS = {"action", "call", "do", "op", "type", "event", "method", "msg_type"}
# Well-known applications save their window's layout or a backup, or renew a lock, unasked.
_KNOWN_UPKEEP = re.compile(
    r"/lab/api/workspaces/|/api/contents/.*/checkpoints$"  # JupyterLab
    r"|/tiddlers/(?:\$:/StoryList$|Draft (?:\d+ )?of ')"  # TiddlyWiki
    r"|/lib/exe/ajax\.php call=(?:lock|draftdel)$"  # DokuWiki
)
_READING_MESSAGE = re.compile(
    r"(?i)(?:un)?subscribe|connection_init|auth(?:enticate)?"
    r"|\w+_info_request|(?:history|complete|inspect)_request"
)
_GRAPHQL_QUERY = re.compile(r"\s*(?:#.*\s*)*(?:\{|(?:query|fragment|subscription)\b)")
_ASSET_TYPE = re.compile(r"^(?:image|font|audio|video)/|css|javascript|ecmascript|wasm|font-")
_ASSET_ACCEPT = "image/", "text/css"
_JSONP = re.compile(r"(?i)[?&](?:callback|jsonp)=")
_TWO_PART_SUFFIX = re.compile(r"\.(?:com?|org|net|ac|gov|edu)\.\w\w$")


def request_role(request: Request, reply: Reply | None = None) -> Role:
    """`reply` is the recorded one, if there is one."""
    url = urlsplit(request.target)
    path = unquote(url.path)
    last_part = path.rstrip("/").rpartition("/")[2].partition(".")[0]
    if request.method in _SAFE_METHODS:
        is_write = _is_writing_call(request, path) or (reply and _is_writing_link(request, reply))
        return Role.WRITE if is_write else Role.READ
    actions = _named_actions(request)
    if any(_KNOWN_UPKEEP.search(text) for text in (path, *(f"{path} {it}" for it in actions))):
        return Role.UPKEEP
    if request.method != "POST":
        return Role.WRITE
    if _is_graphql_query(jsontext.try_loads(request.body)):
        return Role.READ
    if _CHANGING.search(" ".join([path, *actions])):
        return Role.WRITE
    names = [last_part, *(action.partition("=")[2] for action in actions)]
    if any(map(_SEARCH.fullmatch, names)) and not (reply and reply.status == 201):
        return Role.READ
    if is_navigation(request):
        return Role.WRITE
    if any(map(_HEARTBEAT.fullmatch, names)):
        return Role.UPKEEP
    return Role.REPORT if is_beacon(request) or is_analytics(request) else Role.WRITE


def message_role(body: bytes) -> Role:
    """The role of a message that a page sends on a WebSocket."""
    text = body.decode(errors="replace")
    # Socket.IO's own packets are bare numbers.
    if len(text) <= 2 and not text.isalpha():
        return Role.UPKEEP
    value = jsontext.try_loads(body)
    if isinstance(value, dict):
        if _is_graphql_query(value.get("payload")):
            return Role.READ
        names = [it for name, it in value.items() if name in _ACTION_FIELDS and isinstance(it, str)]
        names += list(value) if len(value) == 1 else []  # As in {"subscribe": "news"}.
    else:
        names = [text]
    names += re.findall(r'"msg_type": ?"(\w+)"', text)[:1]  # Jupyter frames its JSON in binary.
    if any(map(_HEARTBEAT.fullmatch, names)):
        return Role.UPKEEP
    if "debug_request" in names and '"command":"debugInfo"' in text:
        return Role.READ
    is_read = any(_READING_MESSAGE.fullmatch(it) or _SEARCH.fullmatch(it) for it in names)
    return Role.READ if is_read and "mutation" not in text else Role.WRITE


def is_beacon(request: Request) -> bool:
    return header_value(request.headers, "sec-fetch-mode") == "no-cors"


def is_analytics(request: Request) -> bool:
    return bool(_ANALYTICS.fullmatch(_name_of(request)))


def has_everyday_name(request: Request) -> bool:
    """Whether it is named as analytics are, and as a part of an application may be too."""
    return _name_of(request).lower() in ("track", "collect", "analytics")


def _name_of(request: Request) -> str:
    return urlsplit(request.target).path.rstrip("/").rpartition("/")[2].partition(".")[0]


def is_navigation(request: Request) -> bool:
    return header_value(request.headers, "accept").startswith("text/html,application/xhtml")


def is_sign_in(request: Request) -> bool:
    """Whether a write only begins a session, and so leaves nothing behind for another run."""
    url = urlsplit(request.target)
    return bool(_SIGN_IN.search(" ".join([url.path, *_named_actions(request)])))


def is_unnamed_post(request: Request) -> bool:
    """Whether it is a script's POST with nothing in its name that says what it does."""
    names = " ".join([urlsplit(request.target).path, *_named_actions(request)])
    return request.method == "POST" and not (is_navigation(request) or _CHANGING.search(names))


def overwrites(request: Request) -> bool:
    """Whether a write leaves nothing of the one before it at the same address."""
    return request.method == "PUT" or "autosave" in urlsplit(request.target).path.lower()


def may_undo(request: Request) -> bool:
    text = " ".join([request.method, request.target, *_named_actions(request)])
    return bool(_UNDOING.search(text))


def is_asset(request: Request, reply: Reply) -> bool:
    """Whether it is code, a style, a font or a picture, with no sign that it was made to order."""
    caching = header_value(reply.headers, "cache-control").lower()
    if request.method != "GET" or _JSONP.search(request.target):
        return False
    if "immutable" in caching:
        return True
    if reply.status != 200 and header_value(request.headers, "accept").startswith(_ASSET_ACCEPT):
        return True  # An icon that the site lacks, or keeps elsewhere.
    is_file = bool(header_value(reply.headers, "last-modified"))
    content_type = header_value(reply.headers, "content-type").lower()
    return bool(_ASSET_TYPE.search(content_type)) and (is_file or "no-store" not in caching)


def site_of(url: str) -> str:
    """The host without its subdomains. Too short a guess only makes more requests writes."""
    host = urlsplit(url).hostname or ""
    if host.replace(".", "").isdecimal():
        return host
    return ".".join(host.split(".")[-3 if _TWO_PART_SUFFIX.search(host) else -2 :])


def _is_writing_call(request: Request, path: str) -> bool:
    """A script that gets /cart/add?id=3 expects no form. The first release kept no Accept."""
    accept = header_value(request.headers, "accept")
    is_by_script = request.method == "GET" and accept.startswith(("*/*", "application/json"))
    return is_by_script and "?" in request.target and bool(_WRITING_PATH.search(path))


def _is_writing_link(request: Request, reply: Reply) -> bool:
    """A link such as /cart/add?id=3 that redirects has done its work. A form would be shown."""
    location = header_value(reply.headers, "location")
    if request.method != "GET" or reply.status not in (302, 303) or not location:
        return False
    url = urlsplit(request.target)
    address = " ".join([url.path, *_named_actions(request)])
    was_turned_away = _SIGN_IN.search(location) and not _SIGN_OUT.search(address)
    return bool(_CHANGING.search(address)) and not was_turned_away


def _named_actions(request: Request) -> list[str]:
    """The fields of the query and the form that say what is to be done, as `name=value`."""
    fields = forms.parse_urlencoded(urlsplit(request.target).query.encode(errors="replace"))
    if form := forms.parse_form(request.body, header_value(request.headers, "content-type")):
        fields += form[1]
    return [f"{field.name}={field.value}" for field in fields if field.name in _ACTION_FIELDS]


def _is_graphql_query(value: Any) -> bool:
    queries = value if isinstance(value, list) else [value]
    texts = [query.get("query") if isinstance(query, dict) else None for query in queries]
    return bool(texts) and all(
        isinstance(text, str)
        and _GRAPHQL_QUERY.match(text)
        and "{" in text
        and not re.search(r"\bmutation\b", text)
        for text in texts
    )
