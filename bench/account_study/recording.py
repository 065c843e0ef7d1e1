"""Records one agent on the site, in a browser that already has an unrelated tab open."""

import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager

from bench.account_study import plan
from bench.account_study.site import AccountSite, Clinic, fill_in
from bench.account_study.values import HERE
from bench.measuring import STILLFRAME
from stillframe.launchers.requirements import CHROMIUM
from tests.agents.scripted_model import ScriptedModel
from tests.agents.workspace import CHROMIUM_FLAGS, NO_TELEMETRY
from tests.fixtures.libraries import installed

# For each agent: its script, its Python, its plan and the options of `record`.
AGENTS = {
    "browser-use": ("agent_browser_use.py", "browser-use", plan.for_browser_use, []),
    "playwright": ("agent_playwright.py", "libraries", plan.for_playwright, ["--pages"]),
}


class _Model(ScriptedModel):
    def answer(self, prompt):
        # The page is not always in the last message: browser-use adds reminders after it.
        *_, body = self.received[-1]
        return super().answer(json.dumps(json.loads(body)["messages"][1:]))


def stillframe(folder, *words):
    """Runs a command on the folder's store, without the settings of whoever runs the study."""
    own = {"STILLFRAME_STORE": str(folder / "store"), "XDG_CONFIG_HOME": str(folder / "config")}
    command = [*STILLFRAME, *map(str, words)]
    environment = os.environ | NO_TELEMETRY | own
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@contextmanager
def _users_browser(folder, tab):
    flags = "--headless", "--remote-debugging-port=0", "--window-size=1200,900", *CHROMIUM_FLAGS
    command = [CHROMIUM.find(), *flags, f"--user-data-dir={folder}", tab]
    browser = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        port = folder / "DevToolsActivePort"
        while browser.poll() is None and not (port.exists() and port.read_text()):
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port.read_text().split()[0]}"
    finally:
        browser.terminate()
        browser.wait()


def record(name, folder):
    script, python, steps, options = AGENTS[name]
    folder.mkdir(parents=True)
    shutil.copy(HERE / script, folder / "agent.py")
    with (
        AccountSite() as site,
        Clinic() as clinic,
        _Model(steps, site.url) as model,
        _users_browser(folder / "browser", clinic.url + fill_in("/r?access=$tab_token")) as browser,
    ):
        command = [str(installed(f"{python}/bin/python")), "agent.py", model.url, browser, site.url]
        command.append(fill_in(plan.TASK))
        done = stillframe(folder, "record", "--name", "account", *options, "--", *command)
    (folder / "command.json").write_text(json.dumps(command))
    if "All done" not in done.stdout:
        raise SystemExit(f"{name} did not finish:\n{done.stderr}")
