"""The ollama client, with one tool and no browser."""

import sys
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, build_opener

from ollama import Client


def log_in(username: str, password: str) -> str:
    """Log in on the site, and return the page that follows."""
    form = urlencode({"username": username, "password": password}).encode()
    with build_opener(HTTPCookieProcessor).open("http://127.0.0.1:8000/login", form) as page:
        return page.read().decode()


client = Client(host="http://127.0.0.1:8080")
messages = [{"role": "user", "content": sys.argv[1]}]
while (answer := client.chat("scripted", messages, tools=[log_in]).message).tool_calls:
    messages.append(answer)
    for call in answer.tool_calls:
        page = log_in(**call.function.arguments)
        messages.append({"role": "tool", "tool_name": call.function.name, "content": page})
print(answer.content)
