"""Two chat sites that share no markup. Their replies are scripted, and stream."""

import json
import secrets
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from stillframe.agent.errors import BadUsage
from stillframe.experiments.sites.chats.replies import compose_reply, stream_reply
from stillframe.experiments.sites.server import (
    NOT_FOUND,
    SiteRequest,
    SiteResponse,
    build_and_serve,
    home_url,
    json_response,
)
from stillframe.experiments.sites.templates import read_asset, render, render_page

_TITLES = {"plain": "Parley", "rich": "Murmur"}


class ChatSite:
    """A chat site, with the messages that its server has received and the replies that it gave."""

    def __init__(self, port: int, style: str, drops_paste: bool) -> None:
        self.url = home_url(port, f"{style}-chat")
        self.received: list[str] = []
        self.replies: list[str] = []
        self._style = style
        self._drops_paste = drops_paste
        # Each chat's messages by its path. The user's and the replies alternate.
        self._chats: dict[str, list[str]] = {}
        self._current_path = ""

    @property
    def messages_shown(self) -> int:
        """How many messages, replies included, are in the chat that was last opened or used."""
        return len(self._chats.get(self._current_path, ()))

    def __call__(self, request: SiteRequest) -> SiteResponse:
        if request.path == "/":
            path = self._start_chat()
            if request.method == "POST":
                return json_response(path)
            return SiteResponse(status=302, location=path)
        if request.path not in self._chats:
            return NOT_FOUND
        self._current_path = request.path
        if request.method == "GET":
            return SiteResponse(self._render_chat(request.path))
        reply = compose_reply(self._style, len(self.replies), request.body)
        self.received.append(request.body)
        self.replies.append(reply)
        self._chats[request.path] += [request.body, reply]
        return SiteResponse(stream_reply(reply), "text/event-stream")

    def _start_chat(self) -> str:
        path = f"/c/{uuid.uuid4()}" if self._style == "plain" else f"/t/{secrets.token_hex(16)}"
        self._chats[path] = []
        self._current_path = path
        return path

    def _render_chat(self, path: str) -> str:
        chats = self._chats.copy()  # Another request may add one meanwhile.
        state = {
            "messages": chats[path],
            "chats": {other: messages[0] for other, messages in chats.items() if messages},
            "dropsPaste": self._drops_paste,
        }
        # A message could hold "</script>".
        data = json.dumps(state).replace("<", "\\u003c")
        body = render(f"chats/{self._style}.html", script=read_asset("chats/chat.js"), state=data)
        return render_page(_TITLES[self._style], body, f"chats/{self._style}.css")


@contextmanager
def serve_chat(style: str, drops_paste: bool = False) -> Iterator[ChatSite]:
    """Serve a "plain" or a "rich" chat site. Its `url` redirects to a new chat.

    With `drops_paste`, the composer discards the first paste after each load of the page.
    """
    if style not in _TITLES:
        raise BadUsage(f"There is no {style!r} chat site. Choose {' or '.join(_TITLES)}.")
    with build_and_serve(lambda port: ChatSite(port, style, drops_paste)) as site:
        yield site
