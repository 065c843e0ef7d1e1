"""Matches the actions that the model chose with the prompt before them and the effects after.

A comparison gives True or False, or None where the record does not tell.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable
from typing import Literal, NamedTuple
from urllib.parse import unquote

from msgspec import Struct

from stillframe._core.evidence.audit.context.pages import normalize_words
from stillframe._core.evidence.datamodel.describe import full_text, headline
from stillframe._core.evidence.datamodel.events import Effect, Element, Response
from stillframe._core.evidence.decisions import Decision, DecisionContext, ModelAction
from stillframe._core.evidence.decisions.action_syntax import normalize_verb
from stillframe._core.evidence.decisions.context import normalized
from stillframe._core.evidence.decisions.decision import ELEMENT_VERBS
from stillframe._core.evidence.decisions.listing import Listing
from stillframe._core.evidence.decisions.prompt_texts import PromptText
from stillframe._core.evidence.seal.hidden_values import has_hole

Actor = Literal["model", "harness", "unknown"]

# An action with no verb only names an element.
TARGETED_VERBS = ("", *ELEMENT_VERBS)
TRUNCATION = re.compile(r"\S*(?:\.\.\.|…).*", re.DOTALL)

_PAGE_VERBS = (*TARGETED_VERBS, "navigate", "press", "scroll")
_CONTROL_ROLE = re.compile(r"link|button|\w*box|radio|option|tab|menuitem\w*|switch")
_ELEMENT_ID = re.compile(r"[\[@]?[a-z]*[-_]?\d+\]?")
_ID_MENTIONS = [
    re.compile(r"[\[=@#]([a-z]*[-_]?\d+)\b"),
    re.compile(r"id\W+([a-z]*[-_]?\d+)\b"),
    re.compile(r"id\W+(-\d+)\b"),  # The pattern above takes this dash for punctuation.
]
_SELECTOR_OR_POINT = re.compile(r"^[#./(]|[\[>=]|^\w+[#.][a-z]|^\d+ ?, ?\d+$")
_URL_AFFIXES = re.compile(r"^(?:\w+:)?//(?:www\.)?|^[./]+|/?(?:[?#].*)?$")
# A harness puts the real value in place of `<secret>` or `{{name}}`.
_PLACEHOLDER = re.compile("[<{]")
_MAX_LISTED_EFFECTS = 200


class AttributedEffect(Struct, frozen=True):
    """An effect, and who decided on it."""

    step: int
    effect: str
    by: Actor


class ModelChoice(NamedTuple):
    """One action that the model chose, and how it fits the prompt and the effects."""

    action: ModelAction
    response: Response
    effects: list[Effect]
    """All the effects that followed the response."""
    was_offered: bool | None
    was_performed: bool | None = None
    performed_instead: Effect | None = None

    @property
    def has_holes(self) -> bool:
        return has_hole(str(self.action), *map(full_text, self.effects))

    @property
    def is_invented(self) -> bool:
        """Whether it names an element that is neither in the prompt nor on the page."""
        return self.was_offered is False and not self.action.element


class ChoiceTracker:
    """Finds the effect of each chosen action, and so tells the model's effects from the rest."""

    def __init__(self) -> None:
        # One model may choose and another approve before anything is done.
        self._pending = deque[ModelAction](maxlen=8)
        self._has_responses = False
        self._counts = Counter[Actor]()
        self._listed: list[tuple[Effect, Actor]] = []

    def match(
        self,
        response: Response | None,
        decision: Decision,
        effects: list[Effect],
        decision_context: DecisionContext,
    ) -> list[ModelChoice]:
        """Match a response, if there was one, with the effects that came after it."""
        self._has_responses |= response is not None
        if not self._has_responses:
            self._count(effects, ["harness"] * len(effects))
            return []
        # Nothing tells whose an effect is after an answer that cannot be read as actions.
        default: Actor = "unknown" if response and not _is_understood(decision) else "harness"
        actors: list[Actor] = [
            "model" if self._was_asked_for(effect, decision, decision_context) else default
            for effect in effects
        ]
        if effects:
            self._pending.clear()
        choices = []
        for action in filter(is_page_action, decision.actions):
            assert response
            choice = ModelChoice(action, response, effects, _was_offered(action, decision_context))
            if not choice.is_invented:
                if effects:
                    choice = _claim_effect(choice, actors, decision_context)
                else:
                    self._pending.append(action)
            choices.append(choice)
        self._count(effects, actors)
        return choices

    def _count(self, effects: list[Effect], actors: list[Actor]) -> None:
        for effect, actor in zip(effects, actors, strict=True):
            self._counts[actor] += 1
            if len(self._listed) < _MAX_LISTED_EFFECTS:
                self._listed.append((effect, actor))

    def count_by_actor(self) -> dict[Actor, int]:
        """How many effects each actor decided on."""
        if self._has_responses or not self._counts:
            return dict(self._counts)
        return {"unknown": self._counts.total()}  # The model may just not have been recorded.

    def first_effects(self) -> list[AttributedEffect]:
        return [
            AttributedEffect(
                effect.step, headline(effect), by if self._has_responses else "unknown"
            )
            for effect, by in self._listed
        ]

    def _was_asked_for(
        self, effect: Effect, decision: Decision, decision_context: DecisionContext
    ) -> bool:
        return _matches_custom_tool(effect, decision.actions) or any(
            _is_effect_of(action, effect, decision_context) for action in self._pending
        )


def is_page_action(action: ModelAction) -> bool:
    return action.verb in _PAGE_VERBS and bool(action.verb or action.target)


def targets_element(action: ModelAction) -> bool:
    return bool(action.target) and action.verb in TARGETED_VERBS


def effect_verb(effect: Effect) -> str:
    return "navigate" if effect.action == "open" else normalize_verb(effect.action)


def _is_understood(decision: Decision) -> bool:
    return bool(decision.actions) and all(
        is_page_action(action) or action.verb == "done" for action in decision.actions
    )


def _was_offered(action: ModelAction, decision_context: DecisionContext) -> bool | None:
    """Whether the element that an action names is one of the prompt's candidates."""
    if not targets_element(action):
        return None
    target, chosen = action.target or "", action.element
    listings = decision_context.listings
    if has_hole(target, chosen.name if chosen else None):  # Only an id that is shown can tell.
        is_listed = not has_hole(target) and any(chosen in it.elements for it in listings())
        return True if is_listed else None
    if chosen and any(chosen.name in listing.names for listing in listings()):
        return True
    # The prompt may list it in a form that is not known here, or the model may describe it.
    if not chosen and _ELEMENT_ID.fullmatch(target):
        id = target.strip("[]@")
        is_comparable = any(listing.has_ids for listing in listings())
        is_unclear = any(id in it.derive(_find_mentioned_ids) for it in decision_context.told)
    else:
        name = normalize_words(target)
        is_comparable = any(listing.has_roles for listing in listings())
        is_described = not chosen and any(name in it.derive(_describe_all) for it in listings())
        is_unclear = is_described or bool(
            not action.candidate and _SELECTOR_OR_POINT.search(target)
        )
    may_be_hidden = decision_context.prompt.hidden_fields or any(
        has_hole(*listing.names) for listing in listings() if not _ELEMENT_ID.fullmatch(target)
    )
    return None if not is_comparable or is_unclear or may_be_hidden else False


def _find_mentioned_ids(message: PromptText) -> set[str]:
    text = normalized(message)
    return {id for pattern in _ID_MENTIONS for id in pattern.findall(text)}


def _describe_all(listing: Listing) -> str:
    return "\n".join(normalize_words(f"{it} {it.role}") for it, _ in listing.candidates)


def _normalize_names(listing: Listing) -> set[str]:
    return set(map(normalize_words, listing.names))


def _claim_effect(
    choice: ModelChoice, actors: list[Actor], decision_context: DecisionContext
) -> ModelChoice:
    """Find the effect that carried a choice out, and credit it to the model in `actors`."""
    action, effects = choice.action, choice.effects
    matches = [_is_effect_of(action, effect, decision_context) for effect in effects]
    if True in matches:
        actors[matches.index(True)] = "model"
        return choice._replace(was_performed=True)
    unclaimed = [
        index
        for index, effect in enumerate(effects)
        if actors[index] != "model" and _could_perform(action, effect)
    ]
    for index in unclaimed:
        if matches[index] is None:
            actors[index] = "model" if effect_verb(effects[index]) == action.verb else "unknown"
            return choice
    if unclaimed:
        return choice._replace(was_performed=False, performed_instead=effects[unclaimed[0]])
    return choice


def _matches_custom_tool(effect: Effect, actions: Iterable[ModelAction]) -> bool:
    """Whether the model called a tool of no known verb that has this effect's name or argument."""
    arguments = list(filter(None, (effect.value, effect.element and effect.element.id)))
    arguments = [argument for argument in arguments if not has_hole(str(argument))]
    return any(
        action.verb == normalize_verb(effect.action)
        or any(argument in (action.target, *action.values.values()) for argument in arguments)
        for action in actions
        if action.verb not in _PAGE_VERBS
    )


def _could_perform(action: ModelAction, effect: Effect) -> bool:
    """Whether an effect is of a kind by which a harness could carry the action out."""
    verb = effect_verb(effect)
    if effect.action == "script" or verb == action.verb:
        return True
    if verb == "navigate":
        return action.verb in ("", "click")
    return not action.verb and verb in TARGETED_VERBS


def _is_effect_of(
    action: ModelAction, effect: Effect, decision_context: DecisionContext
) -> bool | None:
    if not _could_perform(action, effect):
        return False
    if effect.action == "script":
        return None
    value = action.values.get("value")
    if effect_verb(effect) == "navigate":
        url = value if action.verb == "navigate" else _find_link_url(action, decision_context)
        return _is_same_url(url, effect.value)
    is_same = _is_same_element(action, effect.element, decision_context) if action.target else None
    if is_same is not False and has_hole(str(value), effect.value):
        return None
    if is_same is False or action.verb != "type":
        return is_same
    is_secret = bool(effect.element and effect.element.secret)
    if not (isinstance(value, str) and effect.value) or is_secret or _PLACEHOLDER.search(value):
        return is_same
    if normalize_words(value) != normalize_words(effect.value):
        return False
    return None if is_same is None and has_hole(str(action), str(effect.element)) else True


def _find_link_url(action: ModelAction, decision_context: DecisionContext) -> str | None:
    chosen = action.element
    if not chosen or has_hole(chosen.name):
        return chosen.url if chosen else None
    urls = {
        found.element.url for found in decision_context.on_page if found.element.name == chosen.name
    }
    urls.discard(None)
    return chosen.url or (urls.pop() if len(urls) == 1 else None)


def _is_same_url(link: object, reached: str | None) -> bool | None:
    if not isinstance(link, str) or not reached or has_hole(link, reached):
        return None
    link, reached = (_URL_AFFIXES.sub("", unquote(url).casefold()) for url in (link, reached))
    if not link or link.startswith("javascript:"):
        return None
    return reached.endswith(link)


def _is_same_element(
    action: ModelAction, touched: Element | None, decision_context: DecisionContext
) -> bool | None:
    if not touched or has_hole(action.target, touched.id):
        return None
    if action.target in (touched.id, touched.name):
        return True
    if not touched.name and touched.id and (known := decision_context.find(touched.id)):
        touched = known.element
    chosen = action.element
    if not chosen:
        return None
    page_ids = {found.element.id for found in decision_context.on_page} - {""}
    have_ids = chosen.id in page_ids and touched.id in page_ids
    if have_ids and chosen.id == touched.id:
        return True
    chosen_name, touched_name = normalize_words(chosen.name), normalize_words(touched.name)
    if not (chosen_name.strip() and touched_name.strip()) or has_hole(chosen.name, touched.name):
        return None
    if chosen_name == touched_name:
        # Of a list's many Add buttons, an id names just one.
        is_namesake = have_ids and chosen.role == touched.role and action.target != chosen.name
        return not is_namesake or touched.role == "link"
    # A click lands on whatever lies inside a link, and each source names things in its own way.
    is_other_candidate = any(
        touched_name in listing.derive(_normalize_names) for listing in decision_context.listings()
    )
    names_overlap = chosen_name in touched_name or touched_name in chosen_name
    is_similar = names_overlap or bool(TRUNCATION.search(chosen.name))
    is_unlike = touched.role == chosen.role and chosen.role in ("link", "button") and not is_similar
    if _CONTROL_ROLE.fullmatch(touched.role) and (is_other_candidate or is_unlike):
        return False
    return None
