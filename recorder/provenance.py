"""Finding out what made a run: the code, the machine, the browser and the model."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.tls import upstream_context
from stillframe._core.evidence.bundle.checksums import file_hash
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    Entry,
    Message,
    Request,
    header,
)
from stillframe._core.evidence.datamodel.provenance import Provenance, Service
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder import device

_LARGEST_SCRIPT = 16 << 20
_MODEL_PATH = re.compile(r"(/v1)?/(chat/completions|completions?|responses|messages)$")
_OLLAMA_PATH = re.compile(r"/api/(chat|generate)$")
_CDP_VERSION = re.compile(rb'"(?:product|Browser)": ?"(\w+/[\d.]+)"')
_BIDI_VERSION = re.compile(rb'"browserName":"([^"]+)".*?"browserVersion":"([^"]+)"')


def describe(command: Sequence[str]) -> Provenance:
    from importlib.metadata import version  # Slow to import, and a replay does not need it.

    commit = device.output_of("git", "rev-parse", "--verify", "HEAD")
    changes = commit and device.output_of("git", "--no-optional-locks", "status", "-suno")
    return replace(
        device.describe(),
        stillframe=version("stillframe"),
        git_commit=commit or None,
        git_dirty=bool(changes) if commit else None,
        scripts={name: file_hash(Path(name)) for name in script_files(command)},
    )


def script_files(command: Sequence[str], folder: str | None = None) -> list[str]:
    """The words of a command that name a file, other than a compiled program."""
    names = []
    for name in (word.rpartition("=")[2] for word in command):
        with suppress(OSError, ValueError):
            path = Path(folder or "", name)
            if path.is_file() and path.stat().st_size <= _LARGEST_SCRIPT:
                with path.open("rb") as file:
                    names += [name] * (b"\0" not in file.read(1024))
    return names


def model_hash(path: Path) -> str | None:
    """Hashing gigabytes takes a phone minutes, so it is done once for each state of a file."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stillframe", "hashes")
    digest = None
    with suppress(OSError, ValueError):
        found = path.stat()
        kept = cache / f"{found.st_dev}-{found.st_ino}-{found.st_size}-{found.st_ctime_ns}"
        if kept.exists() and len(digest := kept.read_text()) == 64:
            return digest
        digest = file_hash(path) if path.is_file() else None
        cache.mkdir(parents=True, exist_ok=True)
        kept.write_text(digest or "")
    return digest


class Services:
    """Watches traffic to learn which tap is what. A service is asked only once the run is over,
    and only if the agent used it as a model or a browser, so that the agent meets it untouched.
    """

    def __init__(self) -> None:
        self._taps: dict[int, str] = {}
        self._models: dict[str, Request] = {}
        self._browsers: dict[str, str | None] = {}
        self._unseen = 200  # A browser names itself early.

    def __call__(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Request) and entry.tap != PAGES:
                self._see_request(entry)
            elif isinstance(entry, Chunk | Message) and entry.call in self._taps and self._unseen:
                self._unseen -= 1
                start = entry.body[:4096]
                if found := _CDP_VERSION.search(start) or _BIDI_VERSION.search(start):
                    name = b"/".join(found.groups()).decode(errors="replace")
                    self._browsers[self._taps.pop(entry.call)] = name

    def _see_request(self, request: Request) -> None:
        path = request.target.partition("?")[0]
        if request.method == "POST":
            is_model = _MODEL_PATH.search(path) or _OLLAMA_PATH.search(path)
            if is_model and request.tap not in self._models:
                self._models[request.tap] = request
        elif re.search(r"^/(session)?$|/json/version|/devtools/", path) and self._unseen:
            self._taps[request.call] = request.tap
            if "/devtools/" in path:
                self._browsers.setdefault(request.tap, None)

    def describe(self, live: Mapping[str, Tap]) -> dict[str, Service]:
        """`live` has the taps whose service can be asked."""
        services = {}
        for name, said in self._browsers.items():
            if not said and name in live:
                said = ask(live[name].url, "/json/version").get("Browser")
            services[name] = Service(kind="browser", version=said and str(said))
        for name in self._models.keys() & live.keys():
            request = self._models[name]
            asked = jsontext.try_loads(request.body)
            services[name] = describe_model(
                live[name].url,
                request.target,
                asked.get("model") if isinstance(asked, dict) else None,
                header(request.headers, "authorization"),
            )
        return services


def describe_model(url: str, target: str, model: object = None, authorization: str = "") -> Service:
    """Ask a llama.cpp or Ollama server about itself. `target` is where prompts are posted."""
    parts, path = urlsplit(url), target.partition("?")[0]
    is_local = parts.hostname in ("127.0.0.1", "localhost", "::1", "0.0.0.0")
    root = _OLLAMA_PATH.sub("", _MODEL_PATH.sub("", path))
    facts: dict[str, Any] = {}
    if is_local or parts.scheme == "http":  # A vendor's API has nothing to tell.
        facts = _llama_cpp(ask(url, f"{root}/props", authorization)) or _ollama(url, root, model)
    try:
        service = msgspec.convert({"kind": "model", "model": model} | facts, Service)
    except msgspec.ValidationError:
        return Service(kind="model")
    if is_local and service.model_file and not service.model_sha256:
        return replace(service, model_sha256=model_hash(Path(service.model_file)))
    return service


def _llama_cpp(props: dict[str, Any]) -> dict[str, Any]:
    if "model_path" not in props:
        return {}
    defaults = props.get("default_generation_settings")
    defaults = defaults if isinstance(defaults, dict) else {}
    return {
        "version": f"llama.cpp {props['build_info']}" if "build_info" in props else None,
        "model": props.get("model_alias") or Path(str(props["model_path"])).name,
        "model_file": props["model_path"],
        "context": defaults.get("n_ctx"),
        "sampling": defaults.get("params"),
    }


def _ollama(url: str, root: str, model: object) -> dict[str, Any]:
    if not (build := ask(url, f"{root}/api/version").get("version")):
        return {}
    shown = ask(url, f"{root}/api/show", posted={"model": model})
    weights = re.search(r"(?m)^FROM (.*sha256[-:]([0-9a-f]{64}))$", str(shown.get("modelfile")))
    settings = re.findall(r"(?m)^(\w+)\s+(-?[\d.]+)$", str(shown.get("parameters")))
    return {
        "version": f"Ollama {build}",
        "model_file": weights and weights[1],
        "model_sha256": weights and weights[2],
        "sampling": {name: jsontext.try_loads(value) for name, value in settings} or None,
    }


def ask(url: str, path: str, authorization: str = "", posted: object = None) -> dict[str, Any]:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    connection = (
        HTTPSConnection(host, timeout=2, context=upstream_context())
        if parts.scheme in ("https", "wss")
        else HTTPConnection(host, timeout=2)
    )
    with closing(connection), suppress(OSError, HTTPException, ValueError):
        headers = {"Authorization": authorization} if authorization else {}
        body = jsontext.dumps(posted).encode() if posted else None
        connection.request("POST" if posted else "GET", path, body, headers)
        reply = connection.getresponse()
        answer = jsontext.try_loads(reply.read(1 << 22)) if reply.status == 200 else None
        return answer if isinstance(answer, dict) else {}
    return {}
