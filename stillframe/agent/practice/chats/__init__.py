"""Two chat sites that share no markup. Their replies are scripted, and stream."""

import json
import secrets
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from stillframe.agent.errors import BadUsage
from stillframe.agent.practice.chats.replies import reply, streamed
from stillframe.agent.practice.layout import fill, page, read
from stillframe.agent.practice.server import NOT_FOUND, Request, Response, address, as_json, serve

_TITLES = {"plain": "Parley", "rich": "Murmur"}


@dataclass
class Chat:
    """A chat site, and what its server knows."""

    style: str
    drops_paste: bool
    url: str = ""
    received: list[str] = field(default_factory=list)
    replies: list[str] = field(default_factory=list)
    # Each chat's messages by its path. The user's and the replies alternate.
    _chats: dict[str, list[str]] = field(default_factory=dict)
    _current: str = ""

    @property
    def messages_shown(self) -> int:
        """How many messages, replies included, are in the chat that was last opened or used."""
        return len(self._chats.get(self._current, ()))

    def answer(self, request: Request) -> Response:
        if request.path == "/":
            path = self._start()
            return (
                as_json(path) if request.method == "POST" else Response(status=302, location=path)
            )
        if request.path not in self._chats:
            return NOT_FOUND
        self._current = request.path
        if request.method == "GET":
            return Response(self._page(request.path))
        text = reply(self.style, len(self.replies), request.body)
        self.received.append(request.body)
        self.replies.append(text)
        self._chats[request.path] += [request.body, text]
        return Response(streamed(text), "text/event-stream")

    def _start(self) -> str:
        path = f"/c/{uuid.uuid4()}" if self.style == "plain" else f"/t/{secrets.token_hex(16)}"
        self._chats[path] = []
        self._current = path
        return path

    def _page(self, path: str) -> str:
        state = {
            "messages": self._chats[path],
            "chats": {other: said[0] for other, said in self._chats.copy().items() if said},
            "dropsPaste": self.drops_paste,
        }
        # A message could hold "</script>".
        data = json.dumps(state).replace("<", "\\u003c")
        body = fill(f"chats/{self.style}.html", script=read("chats/chat.js"), state=data)
        return page(_TITLES[self.style], body, f"chats/{self.style}.css")


@contextmanager
def chat(style: str, drops_paste: bool = False) -> Iterator[Chat]:
    """A "plain" or a "rich" chat site. Its `url` redirects to a new chat.

    With `drops_paste`, the composer discards the first paste after each load of the page.
    """
    if style not in _TITLES:
        raise BadUsage(f"There is no {style!r} chat site. Choose {' or '.join(_TITLES)}.")
    site = Chat(style, drops_paste)
    with serve(site.answer) as port:
        site.url = address(port, f"{style}-chat")
        yield site
