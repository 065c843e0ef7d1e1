"""The two ends of bench/taps.py: `serve`, or a client that prints what it measured."""

import asyncio
import http.client
import json
import os
import random
import sys
import time
from statistics import median

WORDS = "travel ferry north price rating stock link button heading search basket poetry".split()  # noqa: SIM905
TEXT = " ".join(random.Random(0).choices(WORDS, k=40_000))


def prompt(number, size):
    """Each differs from every other, so that nothing is saved by storing it once."""
    message = {"role": "user", "content": f"{number} {TEXT[:size]}"}
    return json.dumps({"model": "scripted", "messages": [message]}).encode()


def serve():
    import socket

    from aiohttp import web

    async def chat(request):
        said = (await request.json())["messages"][0]["content"]
        return web.json_response({"choices": [{"message": {"role": "assistant", "content": said}}]})

    async def stream(request):
        await request.read()
        reply = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await reply.prepare(request)
        await reply.write(b"data: first\n\n")
        await asyncio.sleep(0.003)
        await reply.write(b"data: last\n\n")
        return reply

    async def devtools(request):
        line = web.WebSocketResponse()
        await line.prepare(request)
        async for message in line:
            await line.send_json({"id": message.json()["id"], "result": {"value": TEXT[:300]}})
        return line

    app = web.Application()
    app.add_routes([web.post("/chat/completions", chat), web.post("/stream", stream)])
    app.add_routes([web.get("/socket", devtools)])
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None, access_log=None)


def timed(host, count, size, path="/chat/completions"):
    """Seconds for each call, up to the first line of its reply."""
    connection = http.client.HTTPConnection(host)  # Looked up now, since vcrpy replaces it.
    for number in range(count):
        body = prompt(number, size)
        began = time.perf_counter()
        connection.request("POST", path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        reply.readline()
        took = time.perf_counter() - began
        reply.read()
        assert reply.status == 200, reply.status
        yield took


def messages(host, count):
    from websockets.sync.client import connect

    with connect(f"ws://{host}/socket", proxy=None, compression=None) as line:
        for number in range(count):
            asked = {"id": number, "method": "DOM.getBoxModel", "params": {"nodeId": number}}
            began = time.perf_counter()
            line.send(json.dumps(asked))
            line.recv()
            yield time.perf_counter() - began


async def at_once(host, count):
    async def one_connection(numbers):
        reader, writer = await asyncio.open_connection(*host.split(":"))
        for body in (prompt(number, 2000) for number in numbers):
            head = f"POST /chat/completions HTTP/1.1\r\nHost: {host}\r\nContent-Length: {len(body)}"
            writer.write(head.encode() + b"\r\n\r\n" + body)
            head = (await reader.readuntil(b"\r\n\r\n")).lower()
            await reader.readexactly(int(head.split(b"content-length:")[1].split()[0]))
        writer.close()

    began = time.perf_counter()
    await asyncio.gather(*(one_connection(range(first, count, 16)) for first in range(16)))
    return count / (time.perf_counter() - began)


def first_answer(host, count):
    """When the first call was answered."""
    next(timed(host, count, 2000))
    return time.monotonic()


def with_vcr(host, count, cassette):
    import vcr

    with vcr.use_cassette(cassette, match_on=["method", "path", "body"]) as used:
        seconds = median(timed(host, count, 2000))
    assert len(used) == count
    return seconds


CLIENTS = {
    "small": lambda host, count: median(timed(host, count, 2000)),
    "large": lambda host, count: median(timed(host, count, 200_000)),
    "stream": lambda host, count: median(timed(host, count, 2000, "/stream")),
    "socket": lambda host, count: median(messages(host, count)),
    "parallel": lambda host, count: asyncio.run(at_once(host, count)),
    "first": first_answer,
    "vcr": with_vcr,
}

if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve()
    else:
        client, count, *rest = sys.argv[1:]
        print(CLIENTS[client](os.environ["API"].removeprefix("http://"), int(count), *rest))
