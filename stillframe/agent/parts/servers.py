"""Starts Chromium and llama-server, on loopback ports that the system picks."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import urllib3

from stillframe.agent.errors import AgentError, BadUsage
from stillframe.agent.parts.needs import CHROMIUM, LLAMA_SERVER
from stillframe.agent.parts.process import serving

_CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--use-mock-keychain",
    "--window-size=1280,900",
    "--remote-debugging-port=0",
    "--user-data-dir=profile",
)


@contextmanager
def chromium(*flags: str) -> Iterator[str]:
    """A headless Chromium with an empty profile. Yields its DevTools URL."""
    # Chromium refuses to start as root with its sandbox on.
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [CHROMIUM.find(), *_CHROMIUM_FLAGS, *as_root, *flags, "about:blank"]
    with serving(command, r"DevTools listening on ws://(127\.0\.0\.1:\d+)/") as address:
        yield f"http://{address}"


@contextmanager
def llama_server(gguf: str | Path) -> Iterator[str]:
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
    announcement = r"listening on (http://127\.0\.0\.1:\d+)\s"
    # Threads that spin while they wait slow each other badly when the browser wants a core too.
    with serving(command, announcement, OMP_WAIT_POLICY="passive") as url:
        _wait_until_loaded(url)
        yield f"{url}/v1"


def _wait_until_loaded(url: str) -> None:
    # Some builds announce their port first, and answer 503 until the model is loaded.
    for _ in range(3000):
        try:
            if urllib3.request("GET", f"{url}/health", retries=False, timeout=30).status != 503:
                return
        except urllib3.exceptions.HTTPError as error:
            raise AgentError(f"llama-server stopped while loading the model: {error}") from error
        time.sleep(0.1)
    raise AgentError("llama-server did not load the model in 300 s. Try a smaller one.")
