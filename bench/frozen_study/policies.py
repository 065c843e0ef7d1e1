"""What answers the agent: scripts that stray from a task's route, and real small models."""

import json
import re
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

from bench.frozen_study.catalogue import PASSWORD
from bench.frozen_study.tasks import SITES, TASKS
from bench.sweep import quantised
from stillframe import launchers
from stillframe._core.evidence.store.files import write_atomically

MODELS = {
    "SmolLM2-135M": lambda: launchers.ensure_small_model("135M"),
    "SmolLM2-360M": lambda: quantised("360M", "Q4_0"),  # At 16 bits it takes hours on two cores.
}


def recorded(task):
    return [*task.login, *task.route]


def takes_detour(task):
    return [*task.login, *SITES[task.application].detour, *task.route]


def starts_over(task):
    """It takes the first step, goes to the first page again, and then takes the route."""
    return [*task.login, task.route[0], f"goto {SITES[task.application].start}", *task.route]


def wrong_password(task):
    return [step.replace(PASSWORD, "heron-marsh-14") for step in recorded(task)]


def wrong_value(task):
    """It mistypes the last value. Where nothing is typed, it goes to another book or page."""
    route = list(task.route)
    if typed := [at for at, step in enumerate(route) if step.startswith("type ")]:
        route[typed[-1]] += "0"
    else:
        route[-1] = SITES[task.application].detour[0]
    return [*task.login, *route]


def skips_step(task):
    """It never saves, and goes on to look at the result. If it only reads, it stops short."""
    unsaved = [step for step in task.route if not step.startswith("!")]
    return [*task.login, *(unsaved if task.stored else task.route[:-1])]


SCRIPTS = {
    script.__name__.replace("_", "-"): script
    for script in (recorded, takes_detour, starts_over, wrong_password, wrong_value, skips_step)
}


def choose(script, prompt):
    """A script's next action. It keeps no state, so that a retest can ask for any step."""
    task = next(task for task in TASKS if task.prompt == prompt["task"])
    steps, made = script(task), len(prompt["done so far"])
    if made >= len(steps):
        found = re.search(task.read, prompt["page"])
        return {"action": "done", "text": found[1] if task.read else ""} if found else WAIT
    action, _, rest = steps[made].lstrip("!").partition(" ")
    if action == "see":
        return PAUSE if re.search(rest, prompt["page"]) else WAIT
    if action == "pause":
        return PAUSE
    if action in ("press", "goto", "back"):
        return {"action": action, "text": rest}
    target, _, text = rest.partition("=")
    # A style sheet may have put a label in capitals.
    controls = [name for name in prompt["controls"] if name.lower() == target.lower()]
    return {"action": action, "target": controls[0], "text": text} if controls else WAIT


WAIT, PAUSE = {"action": "wait"}, {"action": "pause"}


def answer_by_script(script, request):
    prompt = json.loads(json.loads(request)["messages"][-1]["content"])
    message = {"role": "assistant", "content": json.dumps(choose(script, prompt))}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return json.dumps({"model": "script", "choices": [choice]}).encode()


def answer_by_model(url, folder, request):
    """Each distinct prompt is asked once, so that a model cannot differ between arms by chance."""
    path = folder / sha256(json.dumps(json.loads(request)["messages"]).encode()).hexdigest()
    if not path.exists():
        post = Request(f"{url}/chat/completions", request, {"Content-Type": "application/json"})
        with urlopen(post, timeout=600) as reply:
            write_atomically(path, reply.read(), durable=False)
    return path.read_bytes()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        if not self.path.endswith("/chat/completions"):
            self.send_error(404)
            return
        reply = self.server.answer(request)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@contextmanager
def serve(policy, folder=None):
    """Yields the policy's OpenAI base URL. A model's answers are kept in `folder`."""
    with ExitStack() as stack:
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        if policy in MODELS:
            url = stack.enter_context(launchers.start_llama_server(MODELS[policy]()))
            (answers := folder / policy).mkdir(parents=True, exist_ok=True)
            server.answer = partial(answer_by_model, url, answers)
        else:
            server.answer = partial(answer_by_script, SCRIPTS[policy])
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        stack.callback(server.shutdown)
        yield f"http://127.0.0.1:{server.server_port}/v1"
