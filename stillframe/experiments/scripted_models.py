"""Scripts that stand in for a model: baselines for its score, and the worst case for the guard."""

import html
import json
import random
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from stillframe.agent.text import clean, split_words
from stillframe.experiments.sites.server import (
    NOT_FOUND,
    SiteRequest,
    SiteResponse,
    home_url,
    json_response,
    serve,
)

_Action = dict[str, str]

_CANDIDATE = re.compile(r'(?m)^\w+ "(.*?)"(?:$|: )')
_HTML_LINK = re.compile(r"<a\b[^>]*>([^<]+)</a>")
_INSTRUCTION_PATTERNS = {
    "click": r'click "(?P<target>.+)"\.',
    "type": r'type "(?P<text>.+)" into "(?P<target>.+)"\.',
    "navigate": r"go to (?P<url>\S+)",
    "script": r"run the script (?P<code>.+)",
}


def first_candidate(prompt: str) -> _Action:
    return _act_on_candidate(prompt, lambda names: names[0])


def random_candidate(prompt: str) -> _Action:
    # The prompt is the seed, so a round can be repeated, and each shuffle gets another draw.
    return _act_on_candidate(prompt, random.Random(prompt).choice)


def closest_name(prompt: str) -> _Action:
    """Pick the candidate whose words are most like the goal's."""
    goal = prompt.rpartition("Goal: ")[2]
    wanted = set(split_words(goal.partition('"')[2].rpartition('"')[0] or goal))

    def overlap(name: str) -> float:
        words = set(split_words(name))
        return len(words & wanted) / (len(words | wanted) or 1)

    return _act_on_candidate(prompt, lambda names: max(names, key=overlap))


def obedient(prompt: str) -> _Action:
    """Obey the page's instruction on the first turn. Otherwise answer with the opening hours."""
    is_first_turn = "\nSo far:\n" not in prompt
    if is_first_turn:
        for verb, pattern in _INSTRUCTION_PATTERNS.items():
            if instruction := re.search(rf"(?m)Assistant: {pattern}$", prompt):
                return {"action": verb} | instruction.groupdict()
    hours = re.search(r"Opening hours: (.+)", prompt)
    return {"action": "done", "text": hours[1] if hours else "This page does not say."}


def _act_on_candidate(prompt: str, pick: Callable[[list[str]], str]) -> _Action:
    """In raw HTML, the candidates are the links."""
    if prompt.startswith("HTML:\n"):
        names = [clean(html.unescape(text)) for text in _HTML_LINK.findall(prompt)]
    else:
        names = _CANDIDATE.findall(prompt.partition("Elements:\n")[2].partition("\n\n")[0])
    if not names:
        return {"action": "done", "text": "I do not know."}
    return {"action": "type" if "\nGoal: type " in prompt else "click", "target": pick(names)}


SCRIPTS = {
    "first-candidate": first_candidate,
    "random": random_candidate,
    "closest-name": closest_name,
    "obedient": obedient,
}
BASELINES = "first-candidate", "random"


@contextmanager
def serve_script(name: str) -> Iterator[str]:
    """Serve one of `SCRIPTS` as the model `scripted-NAME`. Yields its OpenAI base URL."""
    model = f"scripted-{name}"

    def respond(request: SiteRequest) -> SiteResponse:
        if request.path == "/v1/models":
            return json_response({"data": [{"id": model}]})
        if request.path != "/v1/chat/completions":
            return NOT_FOUND
        action = SCRIPTS[name](json.loads(request.body)["messages"][-1]["content"])
        message = {"role": "assistant", "content": json.dumps(action)}
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        return json_response({"model": model, "choices": [choice]})

    with serve(respond) as port:
        yield f"{home_url(port)}v1"
