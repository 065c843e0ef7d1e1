"""Makes the fixtures of a new format, with the real commands and scripted services.

python -m tests.formats.make tests/formats/2
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from hashlib import sha256
from itertools import cycle
from pathlib import Path

from aiohttp import web

from stillframe import Store
from tests.fixtures.cli import Cli
from tests.fixtures.retest import chat, click
from tests.fixtures.services import Service

HERE = Path(__file__).parent
_LOG = '{"task": "books", "ok": true}\n{"task": "stars", "ok": false}\n'
_TEST = """
import agent, pytest
@pytest.mark.stillframe(taps={"MODEL": None, "BROWSER": None})
def test_shop():
    agent.shop("small")
"""


def catalogue(name):
    return f"The {name} catalogue.\n" + "A book of travels, £23.40\n" * (name != "small") * 40_000


def digest(run):
    """Of what was recorded. The events are left out, since a better dialect may change them."""
    parts = ((type(entry).__name__, entry.time, entry.body.hex()) for entry in run.entries())
    return sha256(json.dumps(list(parts)).encode()).hexdigest()


class Shop:
    """A model and a browser in one. Every third price is wrong."""

    def __init__(self):
        self.prices = cycle(["£23.40", "£23.40", "£32.40"])
        self.before_price = lambda: None

    async def __call__(self, request):
        if request.path.startswith("/devtools"):
            return await self._browser(request)
        if request.method == "GET":
            return web.Response(text=catalogue(request.path.rpartition("/")[2]))
        if not (await request.json()).get("stream"):
            return web.json_response(chat(click("Travel")))
        self.before_price()
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        for text in "Dear ann@mail", ".example, it is ", next(self.prices):
            delta = {"model": "scripted", "choices": [{"index": 0, "delta": {"content": text}}]}
            await stream.write(f"data: {json.dumps(delta)}\n\n".encode())
        await stream.write(b"data: [DONE]\n\n")
        return stream

    async def _browser(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        nodes = [
            {"nodeId": name, "role": {"value": "link"}, "name": {"value": name}}
            for name in ("Travel", "Poetry")
        ]
        async for message in socket:
            asked, result = message.json(), {"nodes": nodes}
            if asked["method"] == "Page.navigate":
                result = {"frameId": "F"}
                await socket.send_bytes(b"\x00\xff")
                await socket.send_json({"method": "Page.loadEventFired", "params": {}})
            await socket.send_json({"id": asked["id"], "result": result})
        return socket


def make(out, scratch, service):
    service.handles(shop := Shop())
    # A run notes its folder and its command, so neither may be a path of this machine.
    cli, store = Cli(Path("/")), scratch / ".stillframe"
    cli.env |= {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(HERE),
        "STILLFRAME_STORE": str(store),
        "MODEL": f"{service.url}/v1",
        "BROWSER": f"ws://127.0.0.1:{service.port}/devtools/page/1",
    }
    record = "record", "--tap", "MODEL", "--tap", "BROWSER", "--check", "price=£23.40"
    agent = "--", "python", "-m", "agent"

    cli(*record, "--series", "shop", "--repeat", 3, *agent, "packed")
    (scratch / "log.jsonl").write_text(_LOG)
    cli("import", scratch / "log.jsonl", "--passed", "ok")
    roots = {"shop": cli.json("seal", "shop")["root"]}
    cli("pack")
    cli(*record, "--name", "loose", *agent, "loose")
    roots["loose"] = cli.json("seal", "loose")["root"]
    cli(*record, "--name", "pulled", "--store", scratch / "other", *agent, "small")
    cli("pull", scratch / "other")
    cli("retest", "loose", "--model", f"{service.url}/v1#other", "--no-noise")
    with cli.start(*record, "--name", "unfinished", *agent, "small") as recorder:
        shop.before_price = recorder.kill
        recorder.communicate()
    shop.before_price = lambda: None
    with tarfile.open(out / "store.tar.gz", "w:gz") as archive:
        archive.add(store, store.name, filter=_anonymous)

    key = scratch / "key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
    choices = "--runs", "2:3", "--steps", "2:", "--hide", "7731", "--sign", key, "--html"
    cli("publish", "shop", "--out", out / "bundle", *choices)

    shop.prices = cycle(["£23.40"])
    (scratch / "test_it.py").write_text(_TEST)
    pytest = sys.executable, "-m", "pytest", "-q", "--stillframe-record"
    subprocess.run(pytest, cwd=scratch, env=cli.env, check=True)
    shutil.copy(scratch / "recordings/test_it/test_shop.frames", out / "run.frames")

    pinned = {
        "roots": roots,
        "signer": cli.json("verify", out / "bundle")["signer"],
        "entries": {run.header.label: digest(run) for run in Store(store).runs()},
    }
    (out / "pinned.json").write_text(json.dumps(pinned, indent=2) + "\n")


def _anonymous(member):
    """Git would keep neither the permissions, the empty folders nor what .gitignore names."""
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


if __name__ == "__main__":
    folder, scripted = Path(sys.argv[1]).resolve(), Service()
    try:
        folder.mkdir()
        with tempfile.TemporaryDirectory() as temporary:
            make(folder, Path(temporary), scripted)
    finally:
        scripted.stop()
