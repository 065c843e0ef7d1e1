"""Starts Chromium, Firefox and llama-server, on loopback ports that the system picks."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from urllib3.exceptions import HTTPError

from stillframe._core.evidence.base import http
from stillframe.agent.errors import AgentError, BadUsage
from stillframe.launchers.process import run_server
from stillframe.launchers.requirements import CHROMIUM, FIREFOX, LLAMA_SERVER

_CHROMIUM_FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-mock-keychain",
    "--window-size=1280,900",
    "--user-data-dir=profile",
)
# Remote control already switches off updates, telemetry and the like. These are what it leaves on.
_FIREFOX_PREFS = {
    "app.normandy.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.provider.mozilla.updateURL": "",
    "browser.topsites.contile.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
# A release build ignores `services.settings.server` without MOZ_REMOTE_SETTINGS_DEVTOOLS.
_FIREFOX_SCRIPT = (
    'printf %s "$1" > user.js; HOME=$PWD MOZ_REMOTE_SETTINGS_DEVTOOLS=1 '
    'exec "$0" --headless --no-remote --profile "$PWD" --remote-debugging-port=0'
)


@contextmanager
def start_chromium(*flags: str, port: int = 0, window: bool = False) -> Iterator[str]:
    """A Chromium with an empty profile, headless unless `window`. Yields its DevTools URL."""
    mode = [f"--remote-debugging-port={port}", *([] if window else ["--headless"])]
    # Chromium refuses to start as root with its sandbox on.
    root_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [CHROMIUM.find(), *mode, *_CHROMIUM_FLAGS, *root_flags, *flags, "about:blank"]
    with run_server(command, r"DevTools listening on ws://(127\.0\.0\.1:\d+)/") as address:
        yield f"http://{address}"


@contextmanager
def start_firefox() -> Iterator[str]:
    """A headless Firefox with an empty profile. Yields its WebDriver BiDi URL."""
    prefs = "".join(
        f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _FIREFOX_PREFS.items()
    )
    command = ["sh", "-c", _FIREFOX_SCRIPT, FIREFOX.find(), prefs]
    with run_server(command, r"(ws://127\.0\.0\.1:\d+)\s", name="Firefox") as url:
        yield f"{url}/session"


@contextmanager
def start_llama_server(gguf: str | Path) -> Iterator[str]:
    """llama.cpp's server with this model loaded. Yields its OpenAI base URL."""
    path = Path(gguf).expanduser().absolute()
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise BadUsage(f"{gguf}: {error.strerror}. Give the path of a GGUF file.") from error
    if magic != b"GGUF":
        raise BadUsage(f"{gguf} is not a GGUF file. Give a model in llama.cpp's format.")
    command = [LLAMA_SERVER.find(), "--model", str(path), "--alias", path.stem]
    command += ["--host", "127.0.0.1", "--port", "0", "--ctx-size", "8192", "--jinja"]
    address_pattern = r"listening on (http://127\.0\.0\.1:\d+)\s"
    # Threads that spin while they wait slow each other badly when the browser wants a core too.
    with run_server(command, address_pattern, OMP_WAIT_POLICY="passive") as url:
        _wait_until_loaded(url)
        yield f"{url}/v1"


def _wait_until_loaded(url: str) -> None:
    # Some builds announce their port first, and answer 503 until the model is loaded.
    for _ in range(3000):
        try:
            response = http.client(url, use_proxy=False).request("GET", f"{url}/health", timeout=30)
        except HTTPError as error:
            raise AgentError(f"llama-server stopped while loading the model: {error}") from error
        if response.status != 503:
            return
        time.sleep(0.1)
    raise AgentError("llama-server did not load the model in 300 s. Try a smaller one.")
