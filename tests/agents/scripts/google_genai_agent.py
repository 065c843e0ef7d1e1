"""The google-genai client, with one tool and no browser."""

import sys
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, build_opener

from google import genai
from google.genai import types


def log_in(username: str, password: str) -> str:
    """Log in on the site, and return the page that follows."""
    form = urlencode({"username": username, "password": password}).encode()
    with build_opener(HTTPCookieProcessor).open("http://127.0.0.1:8000/login", form) as page:
        return page.read().decode()


client = genai.Client(api_key="none", http_options={"base_url": "http://127.0.0.1:8080"})
chat = client.chats.create(model="scripted", config=types.GenerateContentConfig(tools=[log_in]))
print(chat.send_message(sys.argv[1]).text)
