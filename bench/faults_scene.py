"""What the fault trials share: a small store, commands to run on it, and what must hold after.

A command runs in a fork of this process, so that a fault lands in its work and not its imports.
"""

import importlib
import io
import json
import os
import random
import shutil
import signal
import sys
import threading
import traceback
from base64 import b64encode
from collections import Counter
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from pathlib import Path
from subprocess import PIPE, Popen
from typing import NamedTuple

from stillframe._api.publish import seal, verify
from stillframe._core.evidence.datamodel.entries import Chunk, End, Exit, Output, Reply, Request
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store, autopack
from stillframe.cli import app

SERVICE = """
import http.server, random
class Pages(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        number = int(self.path[1:])
        self.rfile.read(int(self.headers["Content-Length"]))
        body = random.Random(number).randbytes(3000 if number % 2 else 30).hex().encode()
        self.send_response(200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
    def log_message(self, *_): pass
http.server.ThreadingHTTPServer.request_queue_size = 128
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Pages)
server.handle_error = lambda *_: None
print(server.server_port, flush=True)
server.serve_forever()
"""
# It notes each whole reply in a file, as an agent would act on it.
AGENT = r"""
import os, resource, socket, sys
resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))  # Only the recorder's disk is full.
port, seen = int(os.environ["API"].rstrip("/").rpartition(":")[2]), open(sys.argv[2], "ab", 0)
for number in range(int(sys.argv[1])):
    try:
        with socket.create_connection(("127.0.0.1", port)) as link, link.makefile("rb") as reply:
            chat = b",".join(b'{"text":"%b"}' % (b"%d " % at * 2100) for at in range(number % 3))
            sent = b'{"messages":[%b]}' % chat
            start = b"GET /%d HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n" % (number, port)
            link.sendall(b"%bContent-Length: %d\r\n\r\n%b" % (start, len(sent), sent))
            head = list(iter(lambda: reply.readline().strip(), b""))
            body = reply.read(size := 6000 if number % 2 else 60)
    except OSError:
        sys.exit(1)
    if len(body) < size or b" 200" not in head[0]:
        sys.exit(1)
    seen.write(body + b"\n")
"""
ROWS = 5


class Tally:
    """The outcomes of one kind of trial."""

    def __init__(self, name):
        self.name, self.outcomes, self.failures = name, Counter(), []

    @contextmanager
    def trial(self, label):
        try:
            yield
        except Exception:
            self.failures.append(f"{self.name}, {label}:\n{traceback.format_exc(-6)}")


class CommandResult(NamedTuple):
    code: int
    output: str


def run_forked(work, *, kill_after=None, timeout=120):
    """Run `work` in a process group of its own, which is killed when it ends or its time is up."""
    sys.stdout.flush()
    out, into = os.pipe()
    if not (child := os.fork()):
        code = 70
        try:
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(into, 1), os.dup2(into, 2)
            sys.stdout, sys.stderr = os.fdopen(1, "w", 1), os.fdopen(2, "w", 1)
            work()
            code = 0
        except SystemExit as end:
            code = end.code or 0
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(code)
    os.close(into)

    def kill():
        for send in os.kill, os.killpg:
            with suppress(ProcessLookupError, PermissionError):
                send(child, signal.SIGKILL)

    timer = threading.Timer(timeout if kill_after is None else kill_after, kill)
    timer.start()
    with os.fdopen(out, errors="replace") as pipe:
        output = pipe.read()
    timer.cancel(), timer.join()
    return CommandResult(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), output)


def command(words, *, first=lambda: None, **options):
    def work():
        autopack._DUE_SIZE = 0  # So that the faults strike that packing too.
        first()
        app.run(list(map(str, words)))

    return run_forked(work, **options)


def assert_succeeds(*words):
    result = command(words)
    assert result.code == 0, f"{words[0]} exited {result.code}: {result.output}"


@contextmanager
def service():
    with Popen([sys.executable, "-c", SERVICE], stdout=PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


def agent(calls, seen="seen"):
    return [sys.executable, "-IS", "-c", AGENT, str(calls), seen]


def seen_by_agent(name="seen"):
    return Path(name).read_bytes().split(b"\n")[:-1] if Path(name).exists() else []


def replies(run):
    return b"".join(chunk.body for chunk in run.entries_of(Chunk))


def put(store, topics, **header):
    with store.begin(Header(**header)) as writer:
        messages = []
        for call, topic in enumerate(topics):
            # Each prompt repeats the one before, and has a long text and a picture.
            words = random.Random(topic).choices(["book", "£9", "next", "the", topic], k=1200)
            picture = b64encode(random.Random(topic).randbytes(3100)).decode()
            content = [
                {"type": "text", "text": " ".join(words)},
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{picture}"}},
            ]
            messages.append({"role": "user", "content": content})
            asked = {"model": "scripted", "messages": messages}
            answer = {"choices": [{"message": {"role": "assistant", "content": topic}}]}
            target = {"tap": "MODEL", "method": "POST", "target": "/v1/chat/completions"}
            writer.append(
                Request(call=call, body=json.dumps(asked).encode(), **target),
                Reply(call=call, status=200),
                Chunk(call=call, body=json.dumps(answer).encode()),
                End(call=call),
                Output(stream="stdout", body=topic.encode()),
            )
        return writer.finish(Exit(code=0))


def reading(path=".stillframe"):
    return {run.header.label: (run.summary, list(run.entries())) for run in Store(path).runs()}


def rewrite(path, content):
    path.unlink()  # ext4 flushes a file that is written over, which would take most of the time.
    path.write_bytes(content)


def assert_verifies(target=None, **options):
    report = verify(target, **options)
    assert report.ok, report.problems


class Scene:
    """A store with packed, loose and sealed runs, another to pull from, and a file to import."""

    def __init__(self, folder, url):
        self._model, self._stage = folder / "model", folder / "stage"
        self._model.mkdir()
        with chdir(self._model):
            store, other = Store(), Store("other")
            put(store, ["shared", "first"], series="kept")
            put(store, ["shared", "private"], name="victim")
            store.pack()
            put(store, ["first", "second"], series="kept")
            put(store, ["loose"], name="unsealed")
            put(other, ["shared", "far"], series="theirs")
            other.pack()
            put(other, ["further"], series="theirs")
            self._roots = seal("kept").root, seal("theirs", store="other").root
            self._before, self._theirs = reading(), reading("other")
            Path("log.jsonl").write_text(f"{json.dumps({'ok': True, 'page': 'x' * 5000})}\n" * ROWS)
        self.commands = {
            "record": ["record", "--series", "new", "--tap", f"API={url}", "--", *agent(6)],
            "pack": ["pack"],
            "rm": ["rm", "victim"],
            "import": ["import", "log.jsonl", "--passed", "ok", "--name", "log"],
            "pull": ["pull", "other"],
            "publish": ["publish", "unsealed", "--out", "out"],
        }
        importlib.import_module("stillframe._api.record")
        for words in list(self.commands.values())[1:]:  # Once here, so that no fork has to import.
            with (
                self.fresh(),
                redirect_stdout(io.TextIOWrapper(io.BytesIO())),
                suppress(SystemExit),
            ):
                app.run(words)

    @contextmanager
    def fresh(self):
        shutil.rmtree(self._stage, ignore_errors=True)
        with chdir(shutil.copytree(self._model, self._stage)):
            yield

    def check(self, name, *, is_done):
        """Nothing is lost or half there, and the same command then works with no repair."""
        self._check_store(name, is_done)
        is_there = {"rm": "victim" not in reading(), "import": "log/1" in reading()}
        if not (is_done or is_there.get(name) or Path("out").exists()):
            Path("seen").unlink(missing_ok=True)
            assert_succeeds(*self.commands[name])
        Store().pack()
        self._check_store(name, True)
        left = [*Store().layout.drafts.iterdir(), *Store().path.rglob("*.partial")]
        assert not left, f"pack left {left}"

    def _check_store(self, name, is_done):
        seen, now = seen_by_agent(), reading()
        expected = self._before | (self._theirs if name == "pull" else {})
        if name == "rm" and (is_done or "victim" not in now):
            del expected["victim"]
            assert "victim" not in now
        for label, content in expected.items():
            may_lack = label in self._theirs and not is_done
            assert now.get(label, content if may_lack else None) == content, f"{label} changed"
        imported = sum(label.startswith("log/") for label in now)
        assert imported in ([ROWS] if name == "import" and is_done else [0, ROWS]), imported
        if seen:
            assert replies(Store().find("last")[0]).startswith(b"".join(seen)), "a reply is lost"
        if Path("out").exists() or (name == "publish" and is_done):
            assert_verifies("out", expect=seal("unsealed").root)
        if name == "pull" and is_done:
            assert_verifies("theirs", expect=self._roots[1])
        assert_verifies("kept", expect=self._roots[0])
        assert_verifies()
