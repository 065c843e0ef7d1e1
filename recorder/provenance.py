"""Collects the provenance of a run: the code, the machine, the browser and the model."""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace
from urllib3.exceptions import HTTPError

from stillframe._core.evidence.base import http, jsontext
from stillframe._core.evidence.base.hosts import is_loopback
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.bundle.checksums import file_hash
from stillframe._core.evidence.datamodel.entries import (
    PAGES,
    Chunk,
    Entry,
    Message,
    Request,
    header_value,
)
from stillframe._core.evidence.datamodel.provenance import Provenance, Service
from stillframe._core.evidence.dialects.browser_dialect import version_probes
from stillframe._core.evidence.dialects.models.base.dialect import MODEL_PLACEHOLDER, FetchJson
from stillframe._core.evidence.dialects.models.base.registry import ModelPluginError, model_dialects
from stillframe._core.evidence.dialects.payloads import Json
from stillframe._core.evidence.run import Tap
from stillframe._core.recorder import device

_MAX_SCRIPT_BYTES = 16 << 20
_MAX_REPLY_BYTES = 4 << 20
_TIMEOUT_SECONDS = 2
_MAX_BROWSER_MESSAGES = 200  # A browser gives its version early.


def collect_provenance(command: Sequence[str]) -> Provenance:
    """Describe this machine, the git commit of the current folder, and the command's scripts."""
    from importlib.metadata import version  # Slow to import, and a replay does not need it.

    commit = device.command_output("git", "rev-parse", "--verify", "HEAD")
    changes = commit and device.command_output("git", "--no-optional-locks", "status", "-suno")
    return replace(
        device.describe(),
        stillframe=version("stillframe"),
        git_commit=commit or None,
        git_dirty=bool(changes) if commit else None,
        scripts={name: file_hash(Path(name)) for name in find_script_files(command)},
    )


def find_script_files(command: Sequence[str], folder: str | None = None) -> list[str]:
    """The words of a command that name a file, other than a compiled program."""
    names = [word.rpartition("=")[2] for word in command]
    return [name for name in names if _is_script(Path(folder or "", name))]


def _is_script(path: Path) -> bool:
    with suppress(OSError, ValueError):  # Most words are no path at all.
        if path.is_file() and path.stat().st_size <= _MAX_SCRIPT_BYTES:
            with path.open("rb") as file:
                return b"\0" not in file.read(1024)
    return False


def hash_model_file(path: Path) -> str | None:
    """The SHA-256 of a model's weights. It is cached, as gigabytes take a phone minutes."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "stillframe", "hashes")
    digest = None
    try:
        stat = path.stat()
        cached = cache / f"{stat.st_dev}-{stat.st_ino}-{stat.st_size}-{stat.st_ctime_ns}"
        digest = cached.read_text() if cached.exists() else None
        if digest is None or len(digest) != 64:
            digest = file_hash(path) if path.is_file() else None
            cache.mkdir(parents=True, exist_ok=True)
            cached.write_text(digest or "")
    except (OSError, ValueError):
        logger.debug("Cannot hash %s, or cannot cache its hash", path, exc_info=True)
    return digest


class ServiceObserver:
    """Watches traffic to learn which taps lead to a model or a browser.

    A service is asked about itself only once the run is over, and only if the agent used it as a
    model or a browser, so that the agent meets it untouched.
    """

    def __init__(self) -> None:
        self._dialects = model_dialects(plugins=True)
        self._probes = version_probes()
        self._first_prompts: dict[str, Request] = {}
        self._browser_versions: dict[str, str | None] = {}
        self._tap_of_browser_call: dict[int, str] = {}
        self._messages_left = _MAX_BROWSER_MESSAGES

    def __call__(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if isinstance(entry, Request) and entry.tap != PAGES:
                self._observe_request(entry)
            elif self._messages_left and isinstance(entry, Chunk | Message):
                self._observe_message(entry)

    def _observe_request(self, request: Request) -> None:
        path = request.target.partition("?")[0]
        may_be_first_prompt = request.method == "POST" and request.tap not in self._first_prompts
        if may_be_first_prompt and any(self._dialects.match(path)):
            self._first_prompts[request.tap] = request
        if self._messages_left and any(probe.paths.search(path) for probe in self._probes):
            self._tap_of_browser_call[request.call] = request.tap
            browser_paths = (probe.browser_paths for probe in self._probes if probe.browser_paths)
            if any(pattern.search(path) for pattern in browser_paths):
                self._browser_versions.setdefault(request.tap, None)

    def _observe_message(self, message: Chunk | Message) -> None:
        if message.call not in self._tap_of_browser_call:
            return
        self._messages_left -= 1
        start = message.body[:4096]
        matches = (probe.version.search(start) for probe in self._probes)
        if version := next(filter(None, matches), None):
            tap = self._tap_of_browser_call.pop(message.call)
            self._browser_versions[tap] = b"/".join(version.groups()).decode(errors="replace")

    def describe(self, live_taps: Mapping[str, Tap]) -> dict[str, Service]:
        """The services by the name of their tap. Only those in `live_taps` can be asked."""
        services = {}
        for name, version in self._browser_versions.items():
            for probe in self._probes:
                if not version and probe.query and name in live_taps:
                    path, key = probe.query
                    version = fetch_json(live_taps[name].url, path).get(key)
            services[name] = Service(kind="browser", version=version and str(version))
        for name in self._first_prompts.keys() & live_taps.keys():
            request = self._first_prompts[name]
            body = jsontext.try_loads(request.body)
            services[name] = describe_model_server(
                live_taps[name].url,
                request.target,
                body.get("model") if isinstance(body, dict) else None,
                header_value(request.headers, "authorization"),
            )
        return services


def describe_model_server(
    url: str, target: str, model: str | None = None, authorization: str = ""
) -> Service:
    """Ask a model's server about itself. `target` is the path to which prompts are posted."""
    root = target.partition("?")[0]
    if matched := next(model_dialects(plugins=True).match(root), None):
        route, match = matched
        is_prefixed = route.ending.startswith(route.dialect.prefix)
        root = match.base if is_prefixed else match.base.removesuffix(route.dialect.prefix)
        if match.model != MODEL_PLACEHOLDER:
            model = model or match.model

    def fetch(path: str, body: Json | None = None, *, authorize: bool = False) -> Json:
        return fetch_json(url, root + path, authorization if authorize else "", body)

    parts = urlsplit(url)
    is_local = is_loopback(parts.hostname or "")
    # A vendor's API has nothing to tell.
    fields = _probe_server(fetch, model) if is_local or parts.scheme == "http" else {}
    try:
        service = msgspec.convert({"model": model} | fields | {"kind": "model"}, Service)
    except msgspec.ValidationError:
        logger.debug("The description of a model's server has the wrong types", exc_info=True)
        return Service(kind="model")
    if is_local and service.model_file and not service.model_sha256:
        return replace(service, model_sha256=hash_model_file(Path(service.model_file)))
    return service


def _probe_server(fetch: FetchJson, model: str | None) -> Json:
    """Let every dialect try, since a server speaks other APIs besides its own."""
    for dialect in model_dialects(plugins=True):
        try:
            if dialect.describe_server and (fields := dialect.describe_server(fetch, model)):
                return fields
        except ModelPluginError as error:  # The recording is worth more than this description.
            warnings.warn(str(error), stacklevel=1)
    return {}


def fetch_json(url: str, path: str, authorization: str = "", body: Json | None = None) -> Json:
    """The JSON object at a path on the server of `url`, or `{}`. With a body, it is a POST."""
    parts = urlsplit(url)
    scheme = "https" if parts.scheme in ("https", "wss") else "http"
    origin = f"{scheme}://{parts.netloc.rpartition('@')[2]}"
    try:
        # A pool apart from other requests', since its connection is closed after each use: left
        # open, it would hold up a server that takes one client at a time.
        pool = http.client(origin, use_proxy=False).connection_from_url(origin, {"maxsize": 1})
        reply = pool.urlopen(
            "POST" if body else "GET",
            path,
            body=jsontext.dumps(body).encode() if body else None,
            headers={"Authorization": authorization} if authorization else {},
            redirect=False,
            timeout=_TIMEOUT_SECONDS,
            preload_content=False,
        )
        with closing(reply.connection or reply), closing(reply):
            value = (
                jsontext.try_loads(reply.read(_MAX_REPLY_BYTES)) if reply.status == 200 else None
            )
    except (HTTPError, OSError, ValueError) as error:
        # No traceback and no path: either could show a key in the query.
        logger.debug("%s did not describe itself: %s", origin, type(error).__name__)
        return {}
    return value if isinstance(value, dict) else {}
