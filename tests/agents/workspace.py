"""A folder in which one agent runs, with its own site and scripted model."""

import json
import os
import re
import shlex
import shutil
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path

from stillframe.launchers.requirements import CHROMIUM
from tests.agents.login_site import PASSWORD, USERNAME, LoginSite
from tests.agents.scripted_model import ScriptedModel
from tests.fixtures.libraries import installed, program
from tests.fixtures.needs import lacking

SCRIPTS = Path(__file__).parent / "scripts"

NO_TELEMETRY = {
    "ANONYMIZED_TELEMETRY": "false",
    "BROWSER_USE_VERSION_CHECK": "false",
    "BROWSER_USE_DISABLE_EXTENSIONS": "1",  # It would download them.
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "SE_AVOID_STATS": "true",
    "SE_OFFLINE": "true",
}
# The tests may run as root, and Chromium's own background requests must stay on this machine.
CHROMIUM_FLAGS = "--no-sandbox", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def open_workspace(agent, folder):
    with LoginSite() as site, ScriptedModel(agent.plan, site.url) as model:
        yield Workspace(agent, folder, site, model)


class Workspace:
    def __init__(self, agent, folder, site, model):
        self.agent, self.folder, self.site, self.model = agent, folder, site, model
        self.task = f"Log in at {site.url}/ as {USERNAME}, with the password {PASSWORD}."
        self.env = NO_TELEMETRY | {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "XDG_CONFIG_HOME": str(folder / "config"),
        }
        self._starts = folder / "starts.log"
        self._starts.touch()
        self.script = "agent" + Path(agent.script).suffix
        (folder / self.script).write_text(self.fill_in((SCRIPTS / agent.script).read_text()))
        if agent.browser:
            self._set_up_programs()
        if agent.on_miniwob:
            self._set_up_miniwob()

    def command(self, task):
        if self.agent.runtime == "node":
            return [program("node"), self.script, task]
        return [installed(f"{self.agent.runtime}/bin/python"), self.script, task]

    def fill_in(self, source):
        """A script's source, with this workspace's model, site and browser in it."""
        actual = {
            "http://127.0.0.1:8080": self.model.url,
            "http://127.0.0.1:8000": self.site.url,
            "/usr/bin/chromium": str(self.folder / "bin/chromium"),
        }
        return re.sub("|".join(map(re.escape, actual)), lambda found: actual[found[0]], source)

    def usage(self):
        """All that has reached the model and the site, and the programs that were started."""
        return {
            "model connections": self.model.connections,
            "model requests": list(self.model.requests),
            "site connections": self.site.connections,
            "site requests": list(self.site.requests),
            "started": self._starts.read_text().split(),
        }

    def versions(self):
        return {name.removeprefix("npm:"): self._version(name) for name in self.agent.packages}

    def _version(self, name):
        if name.startswith("npm:"):
            manifest = installed(f"node/node_modules/{name.removeprefix('npm:')}/package.json")
            return json.loads(manifest.read_text())["version"]
        [package] = distributions(name=name, path=[str(self._site_packages())])
        return package.version

    def _site_packages(self):
        return next(installed(self.agent.runtime).glob("lib/python*/site-packages"))

    def _set_up_programs(self):
        self._log_starts("chromium", CHROMIUM.find(), *CHROMIUM_FLAGS)
        if "selenium" in self.agent.packages:
            # Selenium Manager would run the driver and the browser to ask for their versions.
            self.env["SE_CHROMEDRIVER"] = str(
                self._log_starts("chromedriver", program("chromedriver"))
            )
        if any(name.startswith("npm:") for name in self.agent.packages):
            self._log_starts("npx", program("npx"))
            (self.folder / "node_modules").symlink_to(installed("node/node_modules"))
            shutil.copy(installed("node/package.json"), self.folder)
            (self.folder / ".npmrc").write_text("offline=true\nupdate-notifier=false\n")

    def _log_starts(self, name, *command):
        """Write a program of this name that notes each start, and then becomes `command`."""
        wrapper = self.folder / "bin" / name
        wrapper.parent.mkdir(exist_ok=True)
        log = shlex.quote(str(self._starts))
        wrapper.write_text(f'#!/bin/sh\necho {name} >>{log}\nexec {shlex.join(command)} "$@"\n')
        wrapper.chmod(0o755)
        return wrapper

    def _set_up_miniwob(self):
        pages = self._site_packages() / "miniwob/html"
        if not pages.is_dir():
            lacking("MiniWoB's pages are not in .tools/browsergym. `./dev test` installs them.")
        self.site.files = {f"/{file.relative_to(pages)}": file for file in pages.rglob("*.*")}
        # BrowserGym's chat window takes no path to a browser, so ours goes where Playwright looks.
        manifest = self._site_packages() / "playwright/driver/package/browsers.json"
        builds = {build["name"]: build for build in json.loads(manifest.read_text())["browsers"]}
        browsers = self.folder / "browsers"
        chrome = browsers / f"chromium-{builds['chromium']['revision']}/chrome-linux/chrome"
        chrome.parent.mkdir(parents=True)
        chrome.symlink_to(self.folder / "bin/chromium")
        self.env["PLAYWRIGHT_BROWSERS_PATH"] = str(browsers)
