"""What the scripted model says to each kind of agent.

A plan gets the last message of the first prompt and the site's address. It yields each answer,
is sent the last message of the next prompt, and returns its final answer. Handles and the
greeting are read from the prompts, so an agent that is shown the wrong page fails.
"""

import json
import re

from tests.agents.login_site import CENTRES, PASSWORD, USERNAME
from tests.agents.scripted_model import ToolCall

FIELDS = {"Username": USERNAME, "Password": PASSWORD}


def _find(pattern, prompt):
    if found := re.search(pattern, prompt):
        return found[1]
    raise LookupError(f"{pattern} is not in this prompt:\n{prompt}")


def _greeting(prompt):
    return _find(r"(Welcome back, \w+)", prompt)


def one_tool(prompt, site):
    prompt = yield ToolCall("log_in", {"username": USERNAME, "password": PASSWORD})
    return _greeting(prompt)


def roles_and_names(prompt, site):
    for name, text in FIELDS.items():
        yield json.dumps({"action": "fill", "role": "textbox", "name": name, "text": text})
    prompt = yield json.dumps({"action": "click", "role": "button", "name": "Log in"})
    return json.dumps({"action": "done", "text": _greeting(prompt)})


def coordinates(prompt, site):
    for name, (x, y) in CENTRES.items():
        yield json.dumps({"action": "click", "x": x, "y": y})
        if name in FIELDS:
            yield json.dumps({"action": "type", "text": FIELDS[name]})
    return json.dumps({"action": "done"})


def browser_use(prompt, site):
    def step(*actions):
        notes = {"evaluation_previous_goal": "Fine.", "memory": "", "next_goal": "Log in."}
        return json.dumps({**notes, "action": actions})

    def index(pattern):
        return int(_find(rf"\[(\d+)\]<{pattern}", prompt))

    # browser-use has opened the address that it found in the task.
    prompt = yield step(
        {"input": {"index": index("input[^>]*username"), "text": USERNAME}},
        {"input": {"index": index("input[^>]*password"), "text": PASSWORD}},
    )
    prompt = yield step({"click": {"index": index("button")}})
    yield step({"done": {"text": _greeting(prompt), "success": True}})
    return json.dumps({"reasoning": "The page greets the user.", "verdict": True})


def stagehand(prompt, site):
    def act(line, method, *arguments):
        handle = _find(rf"\[(\d+-\d+)\] {line}", prompt)
        action = {"elementId": handle, "description": line, "method": method}
        return json.dumps({"action": {**action, "arguments": arguments}, "twoStep": False})

    for name, text in FIELDS.items():
        prompt = yield act(f"textbox: {name}", "fill", text)
    prompt = yield act("button: Log in", "click")
    yield json.dumps({"greeting": _greeting(prompt)})
    return json.dumps({"progress": "The greeting was found.", "completed": True})


def helium(prompt, site):
    def code(*lines):
        return "\n".join(["Thought: On to the next step.", "<code>", *lines, "</code>"])

    yield code(f"go_to('{site}/')")
    yield code(*(f"write('{text}', into='{name}')" for name, text in FIELDS.items()))
    prompt = yield code(
        "click('Log in')", "wait_until(Text('Welcome').exists)", "print(Text('Welcome').value)"
    )
    return code(f"final_answer('{_greeting(prompt)}')")


def miniwob(prompt, site):
    fields = re.findall(r"\[(\d+)\] textbox", prompt)
    for field, name in zip(fields, ["username", "password"], strict=True):
        text = _find(rf'{name} "(\w+)"', prompt)
        yield f"fill('{field}', '{text}')"
    button = _find(r"\[(\d+)\] button", prompt)
    return f"click('{button}')"


def playwright_mcp(prompt, site):
    def target(name):
        return {"element": name, "target": _find(rf'"{name}".*?\[ref=(\w+)\]', page)}

    yield ToolCall("browser_navigate", {"url": f"{site}/"})
    page = yield ToolCall("browser_snapshot", {})
    for name, text in FIELDS.items():
        yield ToolCall("browser_type", {**target(name), "text": text})
    yield ToolCall("browser_click", target("Log in"))
    page = yield ToolCall("browser_snapshot", {})
    return _greeting(page)


def chrome_devtools_mcp(prompt, site):
    def call(tool, **arguments):
        return ToolCall(tool, {"pageId": 1, **arguments})

    def uid(line):
        return _find(rf"uid=(\w+) {line}", page)

    yield call("navigate_page", type="url", url=f"{site}/")
    page = yield call("take_snapshot")
    for name, text in FIELDS.items():
        yield call("fill", uid=uid(f'textbox "{name}"'), value=text)
    yield call("click", uid=uid('button "Log in"'))
    page = yield call("take_snapshot")
    return _greeting(page)
