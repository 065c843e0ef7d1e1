"""Both ends of the run that long_runs.py measures: `serve`, and `agent STEPS`.

At each step the agent reads a page and takes a screenshot over CDP, asks the model, and clicks.
Its prompt has the newest screenshot and every page so far. The browser and the model are scripted.
"""

import base64
import io
import json
import os
import random
import sys
from functools import cache
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

PAGE_BYTES = 100_000
PICTURE_BYTES = 300_000
_ANSWER = {"role": "assistant", "content": '{"action": "click", "id": 5}'}


@cache
def _manual_words():
    from pydoc_data.topics import topics

    return [word for text in topics.values() for word in text.split() if word.isalpha()]


def make_page(step):
    """Lines of words, each as likely as it is in the Python manual. No line comes twice."""
    rng = random.Random(step)
    phrases = (" ".join(rng.choices(_manual_words(), k=12)) for _ in range(PAGE_BYTES // 60))
    lines = (f'[{n}] link "{it}"' if n % 5 == 0 else f"{it} £{n}" for n, it in enumerate(phrases))
    return "\n".join(lines)[:PAGE_BYTES]


def make_picture(step):
    from PIL import Image

    noise = random.Random(step).randbytes(PICTURE_BYTES)
    file = io.BytesIO()
    Image.frombytes("RGB", (400, PICTURE_BYTES // 1200), noise).save(file, "PNG", compress_level=0)
    return base64.b64encode(file.getvalue()).decode()


def serve():
    import socket

    from aiohttp import web

    async def browser(request):
        session = web.WebSocketResponse(max_msg_size=0, compress=False)
        await session.prepare(request)
        pages, pictures = map(make_page, count()), map(make_picture, count())
        results = {
            "Runtime.evaluate": lambda: {"result": {"type": "string", "value": next(pages)}},
            "Page.captureScreenshot": lambda: {"data": next(pictures)},
        }
        async for message in session:
            command = message.json()
            result = results.get(command["method"], dict)()
            await session.send_json({"id": command["id"], "result": result})
        return session

    async def model(request):
        await request.release()
        return web.json_response({"model": "scripted", "choices": [{"message": _ANSWER}]})

    app = web.Application()
    app.add_routes([web.get("/cdp", browser), web.post("/v1/chat/completions", model)])
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(app, sock=listener, print=None)


def run_agent(steps):
    """Writes the number of bytes that it sent and received to the file `traffic`."""
    from websockets.sync.client import connect

    url = urlsplit(os.environ["MODEL_URL"])
    model = HTTPConnection(url.netloc)
    ids, sizes = count(1), []
    history = bytearray(b'{"model": "scripted", "messages": [')
    history += json.dumps({"role": "system", "content": "Find the cheapest book."}).encode()

    def command(method, **params):
        browser.send(json.dumps({"id": next(ids), "method": method, "params": params}))
        reply = browser.recv()
        sizes.append(len(reply))
        return json.loads(reply)["result"]

    with connect(os.environ["CDP_URL"], max_size=None, ping_interval=None) as browser:
        for step in range(int(steps)):
            look = {"expression": "document.body.innerText", "returnByValue": True}
            text = command("Runtime.evaluate", **look)["result"]["value"]
            picture = "data:image/png;base64," + command("Page.captureScreenshot")["data"]
            content = [
                {"type": "text", "text": text},
                {"type": "image_url", "image_url": {"url": picture}},
            ]
            body = history + f", {json.dumps({'role': 'user', 'content': content})}]}}".encode()
            sizes.append(len(body))
            headers = {"Content-Type": "application/json"}
            model.request("POST", f"{url.path}/chat/completions", body, headers)
            answer = json.load(model.getresponse())["choices"][0]["message"]
            for message in {"role": "user", "content": text}, answer:
                history += f", {json.dumps(message)}".encode()
            for kind in "mousePressed", "mouseReleased":
                command("Input.dispatchMouseEvent", type=kind, x=9, y=step, button="left")
    Path("traffic").write_text(str(sum(sizes)))


if __name__ == "__main__":
    {"serve": serve, "agent": run_agent}[sys.argv[1]](*sys.argv[2:])
