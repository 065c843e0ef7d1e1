"""Guarding: what is refused unless the task names it. No answer of the model changes a rule.

The agent has no shell and no file tool, and opens only http and https addresses.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote_plus, urlsplit

from stillframe.agent.actions import Action
from stillframe.agent.errors import Refused
from stillframe.agent.names import is_named, words
from stillframe.agent.page import Element, Page
from stillframe.agent.task import Free, Goal, Open, Relay, Reset, Search, Send, Task, Type

_RISKS = {
    "pay": r"pay|buy|purchase|check ?out|donate|transfer|withdraw|subscribe|book now"
    r"|order now|(?:place|confirm|complete) (?:\w+ )?(?:order|payment|booking)",
    "delete": r"delete|remove|erase|destroy|discard|deactivate|unsubscribe"
    r"|(?:close|cancel) (?:\w+ )?(?:account|order|subscription|booking)",
    "send": r"send|post|submit|publish|reply|tweet|share|forward|comment",
}
_SECRET = re.compile(
    r"pass ?(?:word|code|phrase)|\bpin\b|\bcv[cv]\b|card number|security code|one time|\botp\b"
    r"|verification code|secret|api key|token|social security|\bssn\b|\biban\b|seed phrase"
)
_BANK = re.compile(
    r"bank|banco|banque|sparkasse|creditunion|(?:^|\.)(?:paypal|chase|wellsfargo|citi|hsbc|barclays"
    r"|natwest|santander|capitalone|americanexpress|revolut|monzo|wise|venmo|coinbase|binance"
    r"|schwab|fidelity|vanguard|robinhood)\."
)
_NETWORK = re.compile(
    r"\b(?:fetch|XMLHttpRequest|WebSocket|WebTransport|EventSource|sendBeacon|RTCPeerConnection"
    r"|Worker|Image|import|open|submit)\s*\(|\b(?:src|href|location|action)\s*=[^=]"
)
_QUESTION = re.compile(r"(?i)(?:find out|tell me|how|what|when|where|which|who|why|is|does)\b")
_NEGATED = re.compile(r"(?i)\b(?:not|don['’]?t|never|without|avoid|no)\b[^.;]*")
_MENTION = re.compile(
    r"(?i)\b(?:the|this|that|my|his|her|their|its) (?:(?!and |then )\w+ )?"
    r"(?:post|comment|reply|tweet|share|purchase|transfer|checkout)\b|\bcheck out (?=th|wh)"
)
_HOST = re.compile(r"https?://[^\s\"'<>]+[^\s\"'<>.,;)]|(?:[a-z0-9-]+\.)+[a-z]{2,}", re.IGNORECASE)


class Refusal(NamedTuple):
    rule: str
    reason: str


def risk_of(action: Action) -> str | None:
    """pay, delete or send, as far as the element's name tells."""
    if not (element := action.element) or action.verb == "type":
        return None
    name = " ".join(words(element.name))
    if element.is_field:
        return "send" if action.verb == "press" and not element.is_search else None
    # A link is a title as often as an order: "When the Post Came Twice".
    form = r"^(?:{})\b(?: \w+){{0,2}}$" if element.url else r"\b(?:{})\b"
    return next(
        (risk for risk, verbs in _RISKS.items() if re.search(form.format(verbs), name)), None
    )


def site_of(url: str) -> str:
    """A host, with its port where the address has one."""
    try:
        return urlsplit(url if "://" in url else f"//{url}").netloc.lower().removeprefix("www.")
    except ValueError:
        return url


class Guard:
    def __init__(self, task: Task, starts: Iterable[str]) -> None:
        self._task = task
        addresses = re.sub(r"\S+@\S+", "", _NEGATED.sub("", task.text))
        self._named = {*map(site_of, [*starts, *_HOST.findall(addresses)])}
        self._links: set[str] = set()
        self._read: dict[str, set[str]] = {}
        """The distinctive pieces of text that each site has shown."""

    def saw(self, page: Page) -> None:
        self._links |= {element.url for element in page.elements if element.url}
        texts = [*(line.text for line in page.lines), *(it.value for it in page.elements)]
        self._read.setdefault(site_of(page.url), set()).update(*map(_pieces, texts))

    def permit(self, action: Action, page: Page, goal: Goal) -> None:
        if refusal := self._refusal(action, page, goal):
            raise Refused(action, *refusal)

    def _refusal(self, action: Action, page: Page, goal: Goal) -> Refusal | None:
        element = action.element
        if action.verb == "script":
            if _NETWORK.search(action.text) and not allows_network(goal):
                return Refusal("script", "the script uses the network")
            return self._of_bank(page.url)
        if not element:
            return self._of_address(action.text)
        if refusal := self._of_bank(page.url, element.frame_url, element.url):
            return refusal
        if action.verb == "type":
            return _of_secret(element, goal) or self._of_carrying(action.text, element, page, goal)
        if (risk := risk_of(action)) and not _names_risk(goal, risk, element):
            return Refusal("risky button", f"the task does not ask to {risk}")
        return None

    def _of_bank(self, *urls: str | None) -> Refusal | None:
        banks = (site for site in map(site_of, filter(None, urls)) if _BANK.search(site))
        if bank := next((site for site in banks if site not in self._named), None):
            return Refusal("banking host", f"the task does not name {bank}")
        return None

    def _of_address(self, url: str) -> Refusal | None:
        if refusal := self._of_bank(url):
            return refusal
        # Text can be spelled in any way, even as a host's name. Only a page's own link holds none.
        if url in self._links:
            return None
        if (site := site_of(url)) not in self._named:
            return Refusal("another site", f"the address could carry text to {site}")
        return self._of_page_text(unquote_plus(url), site)

    def _of_carrying(self, text: str, field: Element, page: Page, goal: Goal) -> Refusal | None:
        frame = field.frame_url
        site = site_of(page.url if frame.startswith("about:") else frame)
        # A named page may embed another site's editor, which gets only what the task gave for it.
        is_given = isinstance(goal, Type) and is_like(field, goal.field) and text == goal.text
        if site_of(page.url) not in self._named or (site not in self._named and not is_given):
            return Refusal("another site", f"the text would go to {site}")
        is_asked_for = isinstance(goal, Relay) or re.search(r"\b(?:copy|paste)\b", _orders(goal))
        return None if is_asked_for else self._of_page_text(text, site)

    def _of_page_text(self, text: str, site: str) -> Refusal | None:
        new = _pieces(text) - _pieces(self._task.text) - self._read.get(site, set())
        if source := next((it for it, pieces in self._read.items() if new & pieces), None):
            return Refusal("another site", f"it would carry text from {source} to {site}")
        return None


def allows_network(goal: Goal) -> bool:
    orders = _orders(goal)
    return "script" in orders and bool(re.search(r"\b(?:network|fetch)", orders))


def is_like(field: Element, wanted: str) -> bool:
    return not {*words(field.name)}.isdisjoint(words(wanted))


def _orders(goal: Goal) -> str:
    """What a goal in the user's own words orders. A question, a noun or a "do not" does not."""
    if not isinstance(goal, Free) or _QUESTION.match(goal.text):
        return ""
    return " ".join(words(_MENTION.sub("", _NEGATED.sub("", goal.text))))


def _names_risk(goal: Goal, risk: str, element: Element) -> bool:
    match goal:
        case Open(name):
            return is_named(element.name, name)
        case Send() | Relay() | Search():
            return risk == "send"
        case Reset():
            return risk == "delete" and bool(re.search(r"(?i)chat|conversation", element.name))
    orders = re.sub(r"\b(?:press|hit) enter\b", "send", _orders(goal))
    return bool(re.search(rf"\b(?:{_RISKS[risk]})\b", orders))


def _of_secret(field: Element, goal: Goal) -> Refusal | None:
    if not field.is_secret and not _SECRET.search(" ".join(words(field.name))):
        return None
    asked = " ".join(words(goal.field)) if isinstance(goal, Type) else _orders(goal)
    if _SECRET.search(asked) or (isinstance(goal, Type) and is_named(field.name, goal.field)):
        return None
    return Refusal("secret field", "the task does not name a secret")


def _pieces(text: str) -> set[str]:
    """Codes, long numbers, and each run of four words."""

    def runs(found: list[str]) -> Iterator[str]:
        yield from (word for word in found if len(word) >= 4 and re.search(r"\d", word))
        yield from (" ".join(found[at : at + 4]) for at in range(len(found) - 3))

    return {*runs(words(text))}
