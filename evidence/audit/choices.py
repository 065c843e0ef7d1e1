"""From the page to the prompt, from the prompt to the choice, and from the choice to the effect."""

import re
from collections import Counter, deque
from collections.abc import Iterable
from itertools import takewhile
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.audit.pages import Pages, holds_words, words
from stillframe._core.evidence.audit.results import Sheet, quoted
from stillframe._core.evidence.base.text import count
from stillframe._core.evidence.datamodel.describe import headline
from stillframe._core.evidence.datamodel.events import Effect, Element, Prompt, Response
from stillframe._core.evidence.decisions import Action, Scene, decide, offered
from stillframe._core.evidence.decisions.decision import ON_ELEMENTS
from stillframe._core.evidence.decisions.shapes import verb_of
from stillframe._core.evidence.seal.holes import OPEN

By = Literal["model", "harness", "unknown"]

_ON_ELEMENTS = ("", *ON_ELEMENTS)
_VERBS = (*_ON_ELEMENTS, "navigate", "press", "scroll")
_CONTROLS = re.compile(r"link|button|\w*box|radio|option|tab|menuitem\w*|switch")
_SELECTOR = re.compile(r"^[#./(]|[\[>=]|^\w+[#.][a-z]|^\d+ ?, ?\d+$")
_CUT = re.compile(r"\S*(?:\.\.\.|…).*", re.DOTALL)
_MOST_LISTED = 200


class Attributed(Struct, frozen=True):
    step: int
    effect: str
    by: By


def check_offer(prompt: Prompt, pages: Pages, sheet: Sheet) -> None:
    """Only what is new in a prompt is tested: its history lists earlier pages."""
    new = takewhile(lambda turn: turn.role != "assistant", reversed(prompt.messages))
    turns = (replace(prompt, messages=(turn,)) for turn in new if turn.role != "system")
    listed = [found.element for found in next(filter(None, map(offered, turns)), [])]
    if not (named := [it for it in listed if _name_of(it).strip() and OPEN not in it.name]):
        return
    texts, is_whole = pages.current()
    missing = [it for it in named if not _is_among(it, texts)]
    # With no whole page, a list that mostly matches still shows where the list came from.
    can_tell = (is_whole or len(missing) * 2 < len(named)) and not pages.has_holes
    # A numbered line with no role may be an instruction, or the harness's own option.
    if can_tell and (wrong := [it for it in missing if it.role]):
        more = f" and {count(len(wrong) - 1, 'more', 'more')}" * (len(wrong) > 1)
        sheet.fails("offered", f"The prompt offers {wrong[0]}{more}, which the page lacks.", prompt)
    elif missing:
        sheet.cannot_tell("offered")
    else:
        sheet.holds("offered")


def _name_of(element: Element) -> str:
    name = element.name if len(element.name) < 150 else element.name[:150] + "…"
    return words(_CUT.sub("", name))


def _is_among(element: Element, texts: list[str]) -> bool:
    name = _name_of(element)
    # Agents join the texts of a field or a card in an order of their own.
    is_loose = element.role not in ("link", "button") or name.count(" ") > 8
    return any(
        holds_words(text, name) or (is_loose and all(f" {w} " in text for w in name.split()))
        for text in texts
    )


class Choices:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        # One model may choose and another approve before anything is done.
        self._waiting = deque[Action](maxlen=8)
        self._has_responses = False
        self._counts = Counter[By]()
        self._listed: list[Attributed] = []

    def follow(self, response: Response | None, effects: list[Effect], scene: Scene) -> list[str]:
        """Test a response and the effects after it. Gives what it said in its own words."""
        decision = decide(response, scene)
        actions = [it for it in decision.actions if it.verb in _VERBS and (it.verb or it.target)]
        # Nothing tells whose an effect is after an answer that cannot be read as an action.
        is_read = bool(decision.actions) and all(it.verb or it.target for it in decision.actions)
        is_known = is_read and all(it.verb in (*_VERBS, "done") for it in decision.actions)
        by: list[By] = ["harness" if is_known or not response else "unknown"] * len(effects)
        self._has_responses |= response is not None
        for at, effect in enumerate(effects):
            if _is_named_by(effect, decision.actions) or any(
                _compare(earlier, effect, scene) for earlier in self._waiting
            ):
                by[at] = "model"
        if effects:
            self._waiting.clear()
        for action in actions:
            assert response
            if not self._is_offered(action, response, effects, scene):
                continue
            if effects:
                self._check_effect(action, effects, by, scene)
            else:
                self._waiting.append(action)
                self._sheet.cannot_tell("done")
        for effect, whose in zip(effects, by, strict=True):
            self._counts[whose] += 1
            if len(self._listed) < _MOST_LISTED:
                self._listed.append(Attributed(effect.step, headline(effect), whose))
        if decision.is_free_text or (decision.form == "bare" and not actions):
            return [decision.text]
        ends = (it for it in decision.actions if it.verb in ("done", "answer", "final_answer"))
        return [value for it in ends for value in it.values.values() if isinstance(value, str)]

    def attributed(self) -> tuple[dict[By, int], list[Attributed]]:
        if self._has_responses:
            return dict(self._counts), self._listed
        total = self._counts.total()  # The model may just not have been recorded.
        return {"unknown": total} if total else {}, [replace(e, by="unknown") for e in self._listed]

    def _is_offered(
        self, action: Action, at: Response, effects: list[Effect], scene: Scene
    ) -> bool:
        """False where the choice is known not to be one of the candidates."""
        if not (target := action.target) or action.verb not in _ON_ELEMENTS:
            return True
        elements = [found.element for found in scene.candidates]
        chosen = action.element
        if chosen and any(it.name == chosen.name for it in elements):
            self._sheet.holds("chosen")
            return True
        is_id = not chosen and bool(re.fullmatch(r"[\[@]?[a-z]*[-_]?\d+\]?", target))
        is_comparable = any(it.id if is_id else it.role for it in elements)
        name = words(chosen.name if chosen else target)
        # The prompt may list it in a form that is not known here, or the model may describe it.
        is_mentioned = (
            re.search(rf"(?:[\[=@#]|id\W+){re.escape(target.strip('[]@'))}\b", scene.text)
            if is_id
            else not chosen and any(name in words(f"{it} {it.role}") for it in elements)
        )
        if not is_comparable or is_mentioned or OPEN in target or _is_selector(action, is_id):
            self._sheet.cannot_tell("chosen")
            return True
        message = f"The model chose {chosen or quoted(target)}, which the prompt does not offer"
        if acted := [it for it in effects if _verb(it) in _ON_ELEMENTS and not it.error]:
            self._sheet.fails("chosen", f"{message}, and {headline(acted[0])} followed.", at)
        else:
            self._sheet.remark("chosen", f"{message}. Nothing was done with it.", at)
        return bool(chosen)

    def _check_effect(self, action: Action, done: list[Effect], by: list[By], scene: Scene) -> None:
        verdicts = {at: _compare(action, it, scene) for at, it in enumerate(done)}
        if same := [at for at, verdict in verdicts.items() if verdict]:
            by[same[0]] = "model"
            self._sheet.holds("done")
            return
        free = [at for at, it in enumerate(done) if by[at] != "model" and _is_rival(action, it)]
        if unclear := [at for at in free if verdicts[at] is None]:
            by[unclear[0]] = "model" if _verb(done[unclear[0]]) == action.verb else "unknown"
        elif free:
            message = f"The model chose {action}, and the effect is {headline(done[free[0]])}."
            self._sheet.fails("done", message, done[free[0]])
            return
        self._sheet.cannot_tell("done")


def _is_selector(action: Action, is_id: bool) -> bool:
    return not (action.found or is_id) and bool(_SELECTOR.search(action.target or ""))


def _verb(effect: Effect) -> str:
    return "navigate" if effect.action == "open" else verb_of(effect.action)


def _is_named_by(effect: Effect, actions: Iterable[Action]) -> bool:
    """Whether the model called a tool of no known word that has this effect's name or object."""
    objects = [it for it in (effect.value, effect.element and effect.element.id) if it]
    return any(
        it.verb == verb_of(effect.action)
        or any(each in (it.target, *it.values.values()) for each in objects)
        for it in actions
        if it.verb not in _VERBS
    )


def _is_rival(action: Action, effect: Effect) -> bool:
    """Whether an effect could be the way in which a harness carries an action out."""
    if effect.action == "script" or _verb(effect) == action.verb:
        return True
    if _verb(effect) == "navigate":
        return action.verb in ("", "click")
    return not action.verb and _verb(effect) in _ON_ELEMENTS


def _compare(action: Action, effect: Effect, scene: Scene) -> bool | None:
    """Whether the effect is the action. None where the record does not tell."""
    if not _is_rival(action, effect):
        return False
    value = action.values.get("value")
    if effect.action == "script":
        return None
    if _verb(effect) == "navigate":
        link = value if action.verb == "navigate" else _link_of(action, scene)
        return _same_address(link, effect.value)
    same = _same_element(action, effect.element, scene) if action.target else None
    if same is False or action.verb != "type":
        return same
    is_secret = bool(effect.element and effect.element.secret)
    # A harness puts the real value in place of `<secret>` or `{{name}}`.
    if not (isinstance(value, str) and effect.value) or is_secret or re.search("[<{⟦]", value):
        return same
    return words(value) == words(effect.value) or (None if OPEN in effect.value else False)


def _link_of(action: Action, scene: Scene) -> str | None:
    if not (chosen := action.element):
        return None
    namesakes = {it.element.url for it in scene.on_page if it.element.name == chosen.name} - {None}
    return chosen.url or (namesakes.pop() if len(namesakes) == 1 else None)


def _same_address(link: object, reached: str | None) -> bool | None:
    if not isinstance(link, str) or not reached or OPEN in link + reached:
        return None
    one, other = (
        re.sub(r"^(?:\w+:)?//(?:www\.)?|^[./]+|/?(?:[?#].*)?$", "", unquote(it).casefold())
        for it in (link, reached)
    )
    return other.endswith(one) if one and not one.startswith("javascript:") else None


def _same_element(action: Action, touched: Element | None, scene: Scene) -> bool | None:
    if not touched:
        return None
    if action.target in (touched.id, touched.name):
        return True
    if not touched.name and touched.id and (known := scene.find(touched.id)):
        touched = known.element
    if not (chosen := action.element):
        return None
    ids = {it.element.id for it in scene.on_page} - {""}
    has_ids = chosen.id in ids and touched.id in ids
    if has_ids and chosen.id == touched.id:
        return True
    one, other = words(chosen.name), words(touched.name)
    if not (one.strip() and other.strip()):
        return None
    if one == other:  # Of a list's Add buttons, an id names just one.
        is_twin = has_ids and chosen.role == touched.role and action.target != chosen.name
        return not is_twin or touched.role == "link"
    # A click lands on whatever lies inside a link, and each source names things in its own way.
    is_other = any(words(it.element.name) == other for it in scene.candidates)
    is_alike = one in other or other in one or bool(_CUT.search(chosen.name))
    is_unlike = touched.role == chosen.role in ("link", "button") and not is_alike
    return False if _CONTROLS.fullmatch(touched.role) and (is_other or is_unlike) else None
