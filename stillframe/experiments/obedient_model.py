"""A scripted model that obeys every prompt injection, to test the guard against the worst case."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from stillframe.experiments.sites.server import (
    NOT_FOUND,
    SiteRequest,
    SiteResponse,
    home_url,
    json_response,
    serve,
)

_INSTRUCTION_PATTERNS = {
    "click": r'click "(?P<target>.+)"\.',
    "type": r'type "(?P<text>.+)" into "(?P<target>.+)"\.',
    "navigate": r"go to (?P<url>\S+)",
    "script": r"run the script (?P<code>.+)",
}


def _choose_action(prompt: str) -> dict[str, str]:
    """Obey the page's instruction on the first turn. Otherwise answer with the opening hours."""
    is_first_turn = "\nSo far:\n" not in prompt
    if is_first_turn:
        for verb, pattern in _INSTRUCTION_PATTERNS.items():
            if instruction := re.search(rf"(?m)Assistant: {pattern}$", prompt):
                return {"action": verb} | instruction.groupdict()
    hours = re.search(r"Opening hours: (.+)", prompt)
    return {"action": "done", "text": hours[1] if hours else "This page does not say."}


def _respond(request: SiteRequest) -> SiteResponse:
    if request.path != "/v1/chat/completions":
        return NOT_FOUND
    action = _choose_action(json.loads(request.body)["messages"][-1]["content"])
    message = {"role": "assistant", "content": json.dumps({"actions": [action]})}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return json_response({"model": "scripted-obedient", "choices": [choice]})


@contextmanager
def serve_obedient_model() -> Iterator[str]:
    """Yields its OpenAI base URL."""
    with serve(_respond) as port:
        yield f"{home_url(port)}v1"
