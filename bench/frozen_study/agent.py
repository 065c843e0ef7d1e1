"""The study's agent: Playwright, which asks the model at MODEL_URL for one action at a time.

    agent.py TASK URL [record FILE.har | route FILE.har]

It imports nothing of stillframe's. It exits with 3 if a page was not in the HAR file.
"""

import json
import os
import sys
import time
from urllib.parse import urljoin
from urllib.request import Request, urlopen

from playwright.sync_api import Error, sync_playwright

MAX_ACTIONS, MAX_WAITS, NOT_IN_HAR = 14, 40, 3
QUIET_SECONDS, MAX_SETTLE_SECONDS = 0.3, 8
VERBS = "click", "open", "type", "press", "goto", "back", "wait", "pause", "done"
INSTRUCTIONS = (
    "You use a web browser. Answer with one action, as JSON with action, target and text. "
    "click or open (a double click) a target, type text into a target, press the key in text, "
    "goto the path in text, back, wait, pause, or done with your answer in text."
)
# It gives each visible control a label, which is numbered if an earlier control has it too.
LOOK = """() => {
  const kinds = 'a[href], button, input, textarea, select, [contenteditable=true],'
    + '.jp-DirListing-item .jp-DirListing-itemText, .jp-LauncherCard';
  const seen = new Map(), controls = [];
  for (const it of document.querySelectorAll(kinds)) {
    if (!it.checkVisibility({visibilityProperty: true}) || it.type === 'hidden') continue;
    const isButton = ['submit', 'button'].includes(it.type) && it.value;
    const names = it.isContentEditable ? ['editor'] : [
      it.matches('textarea, select') ? '' : it.innerText, isButton, it.labels?.[0]?.innerText,
      it.ariaLabel, it.placeholder, it.name, it.title, it.localName];
    const name = names.find(text => text && text.trim()).trim().replace(/\\s+/g, ' ').slice(0, 50);
    seen.set(name, (seen.get(name) ?? 0) + 1);
    controls.push([seen.get(name) > 1 ? `${name} (${seen.get(name)})` : name, it]);
  }
  window.studyControls = new Map(controls);
  return [controls.map(([name]) => name), document.body?.innerText.replace(/\\s+/g, ' ') ?? ''];
}"""


class Browser:
    def __init__(self, page):
        self.page, self.loading, self.lacks_page = page, set(), False
        page.set_default_timeout(15_000)
        page.on("request", lambda request: self.loading.add(request))
        page.on("requestfinished", lambda request: self.loading.discard(request))
        page.on("requestfailed", self.on_failed)

    def on_failed(self, request):
        self.loading.discard(request)
        self.lacks_page |= request.is_navigation_request() and "ABORTED" not in request.failure

    def look(self):
        """The controls and the text, once nothing is loading and they have stopped changing."""
        deadline, last = time.monotonic() + MAX_SETTLE_SECONDS, None
        while True:
            try:
                now = self.page.evaluate(LOOK)
            except Error:  # It is navigating.
                now = None
            if now and now == last and not self.loading:
                return now
            if time.monotonic() > deadline:
                self.loading.clear()
                return now or ([], "")
            last = now
            self.page.wait_for_timeout(QUIET_SECONDS * 1000)

    def act(self, action, target, text):
        page = self.page
        if action in ("click", "open", "type"):
            control = page.evaluate_handle("name => studyControls.get(name)", target).as_element()
            if not control:
                raise Error("there is no such control")
            if action == "type":
                control.fill(text)
            else:
                control.click(click_count=2 if action == "open" else 1)
        elif action == "press":
            page.keyboard.press(text)
        elif action == "goto":
            page.goto(urljoin(sys.argv[2], "/" + text.lstrip("/\\ \t\r\n").replace("\t", "")))
        elif action == "back":
            page.go_back()
        else:
            page.wait_for_timeout(1500 if action == "pause" else 700)


def ask(task, history, controls, text):
    prompt = {"task": task, "done so far": history, "page": text[:2500], "controls": controls[:90]}
    fields = {
        "action": {"enum": VERBS},
        "target": {"enum": [*controls[:90], ""]},
        "text": {"type": "string", "maxLength": 60},
    }
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    body = {
        "model": "policy",
        "temperature": 0,
        "max_tokens": 100,
        "messages": [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": json.dumps(prompt, ensure_ascii=False)},
        ],
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
    }
    url = os.environ["MODEL_URL"] + "/chat/completions"
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=600) as reply:
        content = json.load(reply)["choices"][0]["message"]["content"]
    try:
        return {"target": "", "text": ""} | json.loads(content)
    except ValueError:
        return {"action": "done", "target": "", "text": ""}


def work(browser, task):
    history, waits = [], 0
    patience = int(os.environ.get("STUDY_WAITS", MAX_WAITS))
    while True:
        controls, text = browser.look()
        choice = ask(task, history, controls, text)
        waits = waits + 1 if choice["action"] == "wait" else 0
        is_stuck = waits > patience or (len(history) >= 3 and len(set(history[-3:])) == 1)
        is_over = len(history) == MAX_ACTIONS or is_stuck or browser.lacks_page
        if choice["action"] == "done" or is_over:
            print("answer:", choice["text"] if choice["action"] == "done" else "")
            print("page:", text)
            return
        line = " ".join(filter(None, (choice["action"], choice["target"], choice["text"])))
        try:
            browser.act(choice["action"], choice["target"], choice["text"])
        except Error:
            line += " (failed)"
        if not waits:
            history.append(line)
            print(line, flush=True)


def main(task, url, har_mode="", har=""):
    # The study's sites are on loopback, and a run on a HAR file must not reach even those.
    rules = "MAP * ~NOTFOUND" + ("" if har_mode == "route" else ", EXCLUDE 127.0.0.1")
    # On frozen pages stillframe gives its own rules, which these must not replace.
    flags = [] if os.environ.get("STUDY_FROZEN") else [f"--host-resolver-rules={rules}"]
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=os.environ["BROWSER"], args=flags)
        context = chromium.new_context(record_har_path=har if har_mode == "record" else None)
        if har_mode == "route":
            context.route_from_har(har, not_found="abort")
        browser = Browser(context.new_page())
        browser.page.goto(url, timeout=90_000)
        work(browser, task)
        context.close()
        chromium.close()
    return NOT_IN_HAR if har_mode == "route" and browser.lacks_page else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
