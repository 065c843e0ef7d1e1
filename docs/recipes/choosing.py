"""Asks a model which link to follow. Like the other recipes, it knows nothing of stillframe."""

import json
import os
from urllib.request import Request, urlopen

GOALS = "Travel", "The Slow Ferry North"


def choose(goal, links):
    links = list(dict.fromkeys(filter(None, links)))
    listing = "\n".join(f'link "{name}"' for name in links)
    schema = {
        "type": "object",
        "properties": {"target": {"enum": links}},
        "required": ["target"],
        "additionalProperties": False,
    }
    prompt = {
        "messages": [
            {"role": "system", "content": "Answer in JSON with the link that the goal names."},
            {"role": "user", "content": f'Elements:\n{listing}\n\nGoal: open "{goal}"'},
        ],
        "temperature": 0,
        "max_tokens": 60,
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
    }
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = Request(url, json.dumps(prompt).encode(), {"Content-Type": "application/json"})
    with urlopen(request) as reply:
        return json.loads(json.load(reply)["choices"][0]["message"]["content"])["target"]
