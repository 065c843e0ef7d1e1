"""Which addresses are not fetched from a live site, because even a GET of them may do something.

HTTP says that a GET changes nothing, and many sites do not obey. These rules are a guess from
words, so they lean towards leaving a link alone.
"""

import re
import unicodedata
from collections.abc import Iterable
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import Struct


class Link(Struct, frozen=True):
    url: str
    text: str = ""
    """What a person would read on it: its text, title and label."""
    attributes: tuple[str, ...] = ()
    """The names of its element's attributes."""


# These count wherever they stand, in an address or in a link's text.
_WORDS_BY_REASON = {
    "signs out": "log ?(me )?(out|off)|sign ?(me )?(out|off)|end session|switch (user|account)"
    "|impersonate|abmelden|ausloggen|deconnexion|deconnecter|cerrar sesion|uitloggen",
    "deletes": "delete|remove|destroy|purge|erase|wipe|revoke|unsubscribe|deactivate|uninstall"
    "|loschen|loeschen|entfernen|supprimer|eliminar|borrar|excluir|verwijderen",
    "buys": "buy|purchase|check ?out|add ?to ?(cart|basket|bag)|(cart|basket|bag) add|pay now"
    "|place (the |your |an )?order|order now|kaufen|bestellen|acheter|comprar",
}
# These are also ordinary words of a title, so they count only as a command: as a whole part of an
# address, or as the start of a short text.
_COMMANDS_BY_REASON = {
    "signs out": "exit|quit|leave|disconnect|bye|salir|sair",
    "deletes": "del|rm|drop|trash|clear|reset|empty|discard|truncate|cancel|close account",
    "buys": "pay|subscribe|donate|bid|upgrade|renew|redeem",
    "may change something": "approve|reject|accept|decline|confirm|activate|enable|disable|toggle"
    "|(un)?(publish|like|follow|star|watch|block|lock|pin|ban)|(up|down)?vote|mark( ?all)?( ?as)?"
    " ?(read|unread|done|spam)|revert|restore|rollback|undo|shutdown|restart|reboot|send|resend",
}
# Scripts with no spaces between words, or whose words change their endings.
_SUBSTRINGS_BY_REASON = {
    "signs out": "退出|登出|注销|ログアウト|サインアウト|로그아웃|выйти|выход",
    "deletes": "删除|刪除|削除|삭제|удалить",
    "buys": "购买|購買|購入|结账|구매|купить",
}
_WORDS = {why: re.compile(rf"\b({words})\b") for why, words in _WORDS_BY_REASON.items()}
_COMMANDS = {why: re.compile(rf"({words})\b") for why, words in _COMMANDS_BY_REASON.items()}
_SUBSTRINGS = {why: re.compile(words) for why, words in _SUBSTRINGS_BY_REASON.items()}
_JOINED_WORDS = {
    "signs out": re.compile("log(out|off)|signout"),
    "deletes": re.compile("delete(?!d)"),
}
_VIEW_CHANGE = re.compile(
    r"(remove|clear|reset|toggle) (this |all |from )?(filter|facet|sort|search)\w*"
)
# A site guards a GET with such a token only if that GET does something.
_ACTION_TOKEN = re.compile(r"(?i)csrf|xsrf|nonce|sectok|sesskey|authenticity|form_?key")
_ACTION_ATTRIBUTE = re.compile(r"(data-)?(turbo-)?(method|confirm)|(data-)?hx-(post|put|patch|del)")
_STATIC_FILE = re.compile(r"(?i)\.(css|m?js|png|jpe?g|gif|svg|ico|webp|avif|woff2?|[ot]tf)$")
_CHANGING_VERBS = {"add", "create", "save", "set", "submit", "update"}
_SEARCHING = {"search", "find", "filter", "go", "show", "view"}
_MAX_COMMAND_WORDS = 4


def find_reason_to_avoid(link: Link) -> str | None:
    """What following the link may do, such as "signs out". None if it seems only to read."""
    url = urlsplit(link.url)
    query = parse_qsl(url.query, keep_blank_values=True)
    path = [] if _STATIC_FILE.search(url.path) else unquote(url.path).split("/")
    raw_parts = [*path, *(part for pair in query for part in pair)]
    parts = [_to_words(re.sub(r"\.\w{2,5}$", "", part)) for part in raw_parts]
    text = _VIEW_CHANGE.sub("", _to_words(link.text)).strip()
    address = " ".join(parts)
    reason = (
        _search(_WORDS, [address, text])
        or _search(_JOINED_WORDS, [address])
        or _search(_SUBSTRINGS, [*map(str.lower, raw_parts), link.text.lower()])
    )
    if reason:
        return reason
    is_short = len(text.split()) <= _MAX_COMMAND_WORDS
    for why, command in _COMMANDS.items():
        if any(map(command.fullmatch, parts)) or (is_short and command.match(text)):
            return why
    # `/items/add/` shows a form, but `/items/add/3` and `/items/add?name=pen` may do it.
    has_values = any(value and not name.startswith("_") for name, value in query)
    has_values = has_values or any(part.isdecimal() for part in [it for it in path if it][-1:])
    # A form names its button `submit`, whatever that does.
    verbs = _CHANGING_VERBS - (
        {"submit"} if dict(query).get("submit", "").lower() in _SEARCHING else set()
    )
    if has_values and not verbs.isdisjoint(parts):
        return "may change something"
    has_token = any(_ACTION_TOKEN.search(name) for name, _ in query)
    if has_token or any(map(_ACTION_ATTRIBUTE.match, link.attributes)):
        return "may change something"
    return None


def _search(patterns: dict[str, re.Pattern[str]], texts: Iterable[str]) -> str | None:
    joined = " | ".join(texts)
    return next((why for why, pattern in patterns.items() if pattern.search(joined)), None)


def _to_words(text: str) -> str:
    """`signOut_now` gives `sign out now`. Accents are dropped."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    letters = unicodedata.normalize("NFKD", spaced.lower()).encode("ascii", "ignore").decode()
    return " ".join(re.findall("[a-z]+|[0-9]+", letters))
