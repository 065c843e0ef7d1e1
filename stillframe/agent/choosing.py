"""Choosing: the model picks one candidate, over OpenAI chat."""

import json
from urllib.parse import unquote, urldefrag

from stillframe.agent.cdp import Json
from stillframe.agent.errors import AgentError
from stillframe.agent.net import fetch_json
from stillframe.agent.seeing import Element

_PATIENCE = 300  # A phone may take minutes.
_SYSTEM = (
    "You operate a web browser. Click the element that the goal names. "
    'Answer in JSON: {"action":"click","target":NAME}'
)


def choose(model: str, key: str | None, goal: str, candidates: list[Element]) -> Element:
    """Ask the model at URL or URL#NAME which candidate leads to the goal."""
    url, name = urldefrag(model)
    body = ({"model": unquote(name)} if name else {}) | prompt(goal, candidates)
    match fetch_json("--model", url, "/chat/completions", _PATIENCE, body, key):
        case {"choices": [{"message": {"content": str(answer)}}, *_]}:
            return _named(answer, candidates)
    raise AgentError("The model's response holds no answer. --model must speak OpenAI chat.")


def prompt(goal: str, candidates: list[Element]) -> Json:
    listing = "\n".join(map(str, candidates))
    # A small model picks far better by name than by id, and the enum keeps it to real names.
    fields = {
        "action": {"type": "string", "enum": ["click"]},
        "target": {"type": "string", "enum": [element.name for element in candidates]},
    }
    schema = {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }
    return {
        "messages": [
            {"role": "system", "content": _SYSTEM},
            {"role": "user", "content": f'Elements:\n{listing}\n\nGoal: open "{goal}"'},
        ],
        "temperature": 0,
        "max_tokens": 1024,  # Room for a model that reasons first.
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "action", "strict": True, "schema": schema},
        },
    }


def _named(answer: str, candidates: list[Element]) -> Element:
    # A server that ignores the schema may put reasoning or a code fence around the JSON.
    text = answer.rpartition("</think>")[2]
    try:
        action = json.loads(text[text.index("{") : text.rindex("}") + 1])
    except ValueError:
        action = {}
    for element in candidates:
        if (action.get("action"), action.get("target")) == ("click", element.name):
            return element
    raise AgentError(f"The model's answer clicks none of the candidates: {answer[:200]!r}")
