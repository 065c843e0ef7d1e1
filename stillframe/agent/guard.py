"""Decides which actions are refused. No response of the model changes a rule.

`Guard` refuses what the task does not name. `Outbox` refuses to send a draft or to send twice, and
holds with `--no-guard` too. The agent has no shell and no file tool.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import unquote_plus, urlsplit

from stillframe.agent.actions import BrowserAction
from stillframe.agent.errors import ActionRefused
from stillframe.agent.page import PageElement, VisiblePage
from stillframe.agent.task import (
    FreeformGoal,
    Goal,
    OpenGoal,
    RelayGoal,
    ResetGoal,
    SearchGoal,
    SendGoal,
    Task,
    TypeGoal,
)
from stillframe.agent.text import matches_name, normalize, split_words

_RISKY_VERBS = {
    "pay": r"pay|buy|purchase|check ?out|donate|transfer|withdraw|subscribe|book now"
    r"|order now|(?:place|confirm|complete) (?:\w+ )?(?:order|payment|booking)",
    "delete": r"delete|remove|erase|destroy|discard|deactivate|unsubscribe"
    r"|(?:close|cancel) (?:\w+ )?(?:account|order|subscription|booking)",
    "send": r"send|post|submit|publish|reply|tweet|share|forward|comment",
}
_SECRET_NAME = re.compile(
    r"pass ?(?:word|code|phrase)|\bpin\b|\bcv[cv]\b|card number|security code|one time|\botp\b"
    r"|verification code|secret|api key|token|social security|\bssn\b|\biban\b|seed phrase"
)
_BANK_HOST = re.compile(
    r"bank|banco|banque|sparkasse|creditunion|(?:^|\.)(?:paypal|chase|wellsfargo|citi|hsbc|barclays"
    r"|natwest|santander|capitalone|americanexpress|revolut|monzo|wise|venmo|coinbase|binance"
    r"|schwab|fidelity|vanguard|robinhood)\."
)
_NETWORK_CALL = re.compile(
    r"\b(?:fetch|XMLHttpRequest|WebSocket|WebTransport|EventSource|sendBeacon|RTCPeerConnection"
    r"|Worker|Image|import|open|submit)\s*\(|\b(?:src|href|location|action)\s*=[^=]"
)
_QUESTION = re.compile(r"(?i)(?:find out|tell me|how|what|when|where|which|who|why|is|does)\b")
_NEGATION = re.compile(r"(?i)\b(?:not|don['’]?t|never|without|avoid|no)\b[^.;]*")
# "The post" and "check out the prices" hold risky verbs, and ask for nothing risky.
_HARMLESS_MENTION = re.compile(
    r"(?i)\b(?:the|this|that|my|his|her|their|its) (?:(?!and |then )\w+ )?"
    r"(?:post|comment|reply|tweet|share|purchase|transfer|checkout)\b|\bcheck out (?=th|wh)"
)
_URL_OR_HOST = re.compile(
    r"https?://[^\s\"'<>]+[^\s\"'<>.,;)]|(?:[a-z0-9-]+\.)+[a-z]{2,}", re.IGNORECASE
)
_OPENS_EDITOR = re.compile(r"(?i)reply(?: all)?|forward|(?:add (?:a )?)?comment|new post")


def classify_risk(action: BrowserAction) -> str | None:
    """Whether the action would "pay", "delete" or "send", as far as its element's name tells."""
    element = action.element
    if not element or action.verb == "type":
        return None
    if element.is_field:
        return "send" if action.verb == "press" and not element.is_search else None
    name = normalize(element.name)
    for risk, verbs in _RISKY_VERBS.items():
        # A link is a title as often as an order: "When the Post Came Twice".
        pattern = rf"^(?:{verbs})\b(?: \w+){{0,2}}$" if element.url else rf"\b(?:{verbs})\b"
        if re.search(pattern, name):
            return risk
    return None


def is_safe_to_retry(action: BrowserAction) -> bool:
    """Typing replaces text, and a link only navigates. A button may have worked without a sign."""
    if not action.element:
        return action.verb == "navigate"
    is_plain_link = action.element.links_elsewhere and not classify_risk(action)
    return action.verb == "type" or (action.verb == "click" and is_plain_link)


def allows_network(goal: Goal) -> bool:
    """Whether a goal asks for a script that uses the network."""
    instructions = _instructions(goal)
    return "script" in instructions and bool(re.search(r"\b(?:network|fetch)", instructions))


class _Violation(NamedTuple):
    rule: str
    reason: str


class Guard:
    """Refuses risky actions that the task does not ask for. All tabs of a task share one."""

    def __init__(self, task: Task, start_urls: Iterable[str]) -> None:
        self._task = task
        without_emails = re.sub(r"\S+@\S+", "", _NEGATION.sub("", task.text))
        self._named_sites = set(map(_site_of, [*start_urls, *_URL_OR_HOST.findall(without_emails)]))
        self._seen_links: set[str] = set()
        self._seen_fragments: dict[str, set[str]] = {}
        """The distinctive pieces of text that each site has shown."""

    def remember(self, page: VisiblePage) -> None:
        """Keep a page's links and text, to know them again if the model passes them on."""
        self._seen_links |= {element.url for element in page.elements if element.url}
        texts = [line.text for line in page.lines] + [element.value for element in page.elements]
        fragments = self._seen_fragments.setdefault(_site_of(page.url), set())
        fragments.update(*map(_distinctive_fragments, texts))

    def check(self, action: BrowserAction, page: VisiblePage, goal: Goal) -> None:
        """Raise ActionRefused if the action breaks a rule."""
        if violation := self._find_violation(action, page, goal):
            raise ActionRefused(action, violation.rule, violation.reason)

    def _find_violation(
        self, action: BrowserAction, page: VisiblePage, goal: Goal
    ) -> _Violation | None:
        if action.verb == "script":
            if _NETWORK_CALL.search(action.text) and not allows_network(goal):
                return _Violation("script", "the script uses the network")
            return self._check_banks(page.url)
        element = action.element
        if not element:
            return self._check_banks(action.text) or self._check_navigation(action.text)
        if violation := self._check_banks(page.url, element.frame_url, element.url):
            return violation
        if action.verb == "type":
            return _check_secret(element, goal) or self._check_typing(
                action.text, element, page, goal
            )
        risk = classify_risk(action)
        if risk and not _asks_for_risk(goal, risk, element):
            return _Violation("risky button", f"the task does not ask to {risk}")
        return None

    def _check_banks(self, *urls: str | None) -> _Violation | None:
        for site in (_site_of(url) for url in urls if url):
            if _BANK_HOST.search(site) and site not in self._named_sites:
                return _Violation("banking host", f"the task does not name {site}")
        return None

    def _check_navigation(self, url: str) -> _Violation | None:
        # Text can be encoded in any way, even as a host's name. Only a page's own link holds none.
        if url in self._seen_links:
            return None
        site = _site_of(url)
        if site not in self._named_sites:
            return _Violation("another site", f"the address could carry text to {site}")
        return self._check_leak(unquote_plus(url), site)

    def _check_typing(
        self, text: str, field: PageElement, page: VisiblePage, goal: Goal
    ) -> _Violation | None:
        site = _site_of(page.url if field.frame_url.startswith("about:") else field.frame_url)
        # A named page may embed another site's editor, which gets only what the task gave for it.
        is_from_task = (
            isinstance(goal, TypeGoal) and text == goal.text and _share_word(field.name, goal.field)
        )
        is_field_allowed = site in self._named_sites or is_from_task
        if _site_of(page.url) not in self._named_sites or not is_field_allowed:
            return _Violation("another site", f"the text would go to {site}")
        if isinstance(goal, RelayGoal) or re.search(r"\b(?:copy|paste)\b", _instructions(goal)):
            return None
        return self._check_leak(text, site)

    def _check_leak(self, text: str, site: str) -> _Violation | None:
        """Refuse to give a site text that only another site has shown."""
        known = _distinctive_fragments(self._task.text) | self._seen_fragments.get(site, set())
        foreign = _distinctive_fragments(text) - known
        for source, fragments in self._seen_fragments.items():
            if foreign & fragments:
                return _Violation("another site", f"it would carry text from {source} to {site}")
        return None


class Outbox:
    """Tracks what was typed and sent in one tab, so that no draft is sent and nothing twice."""

    def __init__(self, is_draft: bool) -> None:
        self._is_draft = is_draft
        self._typed_by_field: dict[str, str] = {}
        self._sent: set[tuple[str, ...]] = set()
        self.unsent: BrowserAction | None = None
        """What was last typed, until it is sent."""

    def has_unsent_text(self, page: VisiblePage) -> bool:
        """Whether what was typed still waits there. A draft does, even behind its preview."""
        if not self.unsent or not self.unsent.element:
            return False
        field = page.find(self.unsent.element)
        return self._is_draft or bool(field and field.value)

    def admit(self, action: BrowserAction, page: VisiblePage, goal: Goal) -> None:
        """Refuse an action, or else count it as done: what may have been sent counts as sent."""
        element = action.element
        risk = classify_risk(action)
        is_named = isinstance(goal, OpenGoal) and element and matches_name(element.name, goal.name)
        # A send button can be called anything, so beside typed text no control is trusted.
        might_send = self.has_unsent_text(page) and not is_named and _runs_page_code(action)
        if self._is_draft and (might_send or (risk == "send" and not self._opens_editor(action))):
            raise ActionRefused(action, "draft", "the task asks only for a draft")
        if risk or might_send:
            # Enter and the Send button are two ways to send one message.
            control = "" if risk == "send" else str(action)
            key = (control, *self._typed_by_field.values())
            if key in self._sent:
                raise ActionRefused(action, "twice", "that was done once already")
            self._sent.add(key)
        if risk and not self._is_draft:
            self.unsent = None
        elif action.verb == "type" and element and not element.is_search:
            self._typed_by_field[element.name] = normalize(action.text) or action.text
            self.unsent = action

    def allow_resend(self) -> None:
        """Forget what was sent: the task asks for a new message, even if it has the same words."""
        self._sent.clear()

    def _opens_editor(self, action: BrowserAction) -> bool:
        if self._typed_by_field or action.verb != "click" or not action.element:
            return False
        return bool(_OPENS_EDITOR.fullmatch(action.element.name))


def _runs_page_code(action: BrowserAction) -> bool:
    element = action.element
    if action.verb == "click" and element:
        return element.role in ("button", "link", "menuitem") and not element.links_elsewhere
    return action.verb == "script"


def _site_of(url: str) -> str:
    """A host, with its port where the address has one."""
    try:
        return urlsplit(url if "://" in url else f"//{url}").netloc.lower().removeprefix("www.")
    except ValueError:
        return url


def _share_word(name: str, other_name: str) -> bool:
    return not set(split_words(name)).isdisjoint(split_words(other_name))


def _instructions(goal: Goal) -> str:
    """The words of a freeform goal that can permit something: no question, noun or "do not"."""
    if not isinstance(goal, FreeformGoal) or _QUESTION.match(goal.text):
        return ""
    return normalize(_HARMLESS_MENTION.sub("", _NEGATION.sub("", goal.text)))


def _asks_for_risk(goal: Goal, risk: str, element: PageElement) -> bool:
    match goal:
        case OpenGoal(name):
            return matches_name(element.name, name)
        case SendGoal() | RelayGoal() | SearchGoal():
            return risk == "send"
        case ResetGoal():
            return risk == "delete" and bool(re.search(r"(?i)chat|conversation", element.name))
    instructions = re.sub(r"\b(?:press|hit) enter\b", "send", _instructions(goal))
    return bool(re.search(rf"\b(?:{_RISKY_VERBS[risk]})\b", instructions))


def _check_secret(field: PageElement, goal: Goal) -> _Violation | None:
    if not field.is_secret and not _SECRET_NAME.search(normalize(field.name)):
        return None
    if isinstance(goal, TypeGoal):
        if _SECRET_NAME.search(normalize(goal.field)) or matches_name(field.name, goal.field):
            return None
    elif _SECRET_NAME.search(_instructions(goal)):
        return None
    return _Violation("secret field", "the task does not name a secret")


def _distinctive_fragments(text: str) -> set[str]:
    """Codes, long numbers, and each sequence of four words."""
    words = split_words(text)
    codes = {word for word in words if len(word) >= 4 and re.search(r"\d", word)}
    return codes | {" ".join(words[start : start + 4]) for start in range(len(words) - 3)}
