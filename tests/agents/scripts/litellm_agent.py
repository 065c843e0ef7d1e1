"""litellm, with one tool and no browser."""

import json
import sys
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, build_opener

from litellm import completion

FIELDS = {"username": {"type": "string"}, "password": {"type": "string"}}
TOOL = {"name": "log_in", "parameters": {"type": "object", "properties": FIELDS}}


def log_in(username: str, password: str) -> str:
    """Log in on the site, and return the page that follows."""
    form = urlencode({"username": username, "password": password}).encode()
    with build_opener(HTTPCookieProcessor).open("http://127.0.0.1:8000/login", form) as page:
        return page.read().decode()


def ask(messages):
    reply = completion(
        model="openai/scripted",
        api_base="http://127.0.0.1:8080/v1",
        api_key="none",
        messages=messages,
        tools=[{"type": "function", "function": TOOL}],
    )
    return reply.choices[0].message


messages = [{"role": "user", "content": sys.argv[1]}]
while (answer := ask(messages)).tool_calls:
    messages.append(answer.model_dump())
    for call in answer.tool_calls:
        page = log_in(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": page})
print(answer.content)
