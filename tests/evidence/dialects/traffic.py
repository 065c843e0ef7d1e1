"""Entry lists for the dialects to read: written out, or noted from real services."""

import asyncio
import json
import threading
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from urllib.parse import urlsplit

from websockets.asyncio.client import connect
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from stillframe._core.evidence.datamodel.entries import PIPE, Chunk, End, Message, Reply, Request
from stillframe._core.evidence.datamodel.events import Effect, Snapshot
from stillframe._core.evidence.dialects import read_events


def encoded(value):
    if isinstance(value, bytes):
        return value
    return (value if isinstance(value, str) else json.dumps(value)).encode(errors="surrogatepass")


def sse(*pieces):
    return b"".join(b"data: " + encoded(piece) + b"\n\n" for piece in pieces)


def http(target, body, *chunks, status=200, headers=(), asks=(), method="POST", call=1, **end):
    """One whole call that takes two seconds."""
    return [
        Request(
            call=call,
            tap="TAP",
            method=method,
            target=target,
            headers=asks,
            body=encoded(body),
            time=1,
        ),
        Reply(call=call, status=status, headers=headers, time=2),
        *(Chunk(call=call, body=encoded(chunk), time=2) for chunk in chunks),
        End(call=call, time=3, **end),
    ]


class Tape:
    """Entries in the order in which they happen."""

    def __init__(self):
        self.entries = []
        self._began = time.monotonic()

    def add(self, kind, **fields):
        self.entries.append(kind(time=time.monotonic() - self._began, **fields))

    def open(self, target="/", *, tap="TAP", method="GET"):
        call = len(self.entries)
        self.add(Request, call=call, tap=tap, method=method, target=target)
        self.add(Reply, call=call, status=101)
        return call

    def pipe(self):
        return self.open(method=PIPE)

    def say(self, call, by, value):
        self.add(Message, call=call, by=by, body=encoded(value))

    def command(self, call, method, params=None, result=None, **outside):
        self.say(call, "agent", {"id": 1, "method": method, "params": params or {}} | outside)
        self.say(call, "service", {"id": 1, "result": result or {}} | outside)

    def post(self, url, body):
        """Make a real call, and give back its body."""
        call = len(self.entries)
        accepted = "application/json, text/event-stream"
        headers = {"Content-Type": "application/json", "Accept": accepted}
        self.add(Request, call=call, method="POST", target=urlsplit(url).path, body=encoded(body))
        try:
            reply = urllib.request.urlopen(urllib.request.Request(url, encoded(body), headers))
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            self.add(Reply, call=call, status=reply.status)
            self.add(Chunk, call=call, body=(answer := reply.read()))
        self.add(End, call=call)
        return answer

    @contextmanager
    def relay(self, url, *, tap="TAP"):
        """The address of a relay that notes every socket opened through it to the host of `url`."""
        service = urlsplit(url)

        async def forward(call, by, source, sink):
            try:
                async for message in source:
                    self.say(call, by, message)
                    await sink.send(message)
            except ConnectionClosed:
                pass
            await sink.close()

        async def handle(agent):
            path = agent.request.path
            async with connect(f"ws://{service.netloc}{path}", max_size=None, proxy=None) as far:
                call = self.open(path, tap=tap)
                await asyncio.gather(
                    forward(call, "agent", agent, far), forward(call, "service", far, agent)
                )
            self.add(End, call=call)

        async def start():
            return await serve(handle, "127.0.0.1", 0, max_size=None)

        async def stop():
            server.close()
            await server.wait_closed()

        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(start())
        thread = threading.Thread(target=loop.run_forever)
        thread.start()
        try:
            yield f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}{service.path}"
        finally:
            asyncio.run_coroutine_threadsafe(stop(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def events(self, kind=object, **options):
        return [event for event in read_events(self.entries, **options) if isinstance(event, kind)]

    def snapshots(self):
        return self.events(Snapshot)

    def effects(self):
        """Each effect as (action, element, value)."""
        return [
            (effect.action, effect.element and str(effect.element), effect.value)
            for effect in self.events(Effect)
        ]
