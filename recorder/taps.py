"""Which taps a run gets, and what the agent is told of them."""

import re
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import urlsplit

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.run import Tap

WELL_KNOWN = (
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "ANTHROPIC_BASE_URL",
    "OLLAMA_HOST",
    "MLX_URL",
    "CDP_URL",
    "BIDI_URL",
    "MCP_URL",
)


def named_tap(name: str, url: str | None, environment: Mapping[str, str]) -> Tap:
    """With no URL, it is taken from the variable of that name."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise BadInput(
            "A tap needs the name of the variable that the agent reads, as in "
            "--tap OPENAI_BASE_URL=http://127.0.0.1:8080/v1"
        )
    if url is None and not (url := environment.get(name)):
        raise BadInput(f"{name} is not set. Set it, or give the address: --tap {name}=URL")
    url = url.strip()
    if name == "OLLAMA_HOST" and "://" not in url:  # Ollama takes a bare host.
        url = f"http://{url}" + ("" if re.search(r":\d+", url) else ":11434")
    if not _is_url(url, ("http", "https", "ws", "wss")):
        raise BadInput(
            f"The address of {name} is not a URL that can be tapped. Give one such as "
            "http://127.0.0.1:8080/v1, with http, https, ws or wss."
        )
    return Tap(name=name, url=url)


def proxied_tap(host: str) -> Tap:
    url = host if "://" in host else f"https://{host}"
    if not _is_url(url, ("https",)):
        raise BadInput(
            "--proxy takes the host of an HTTPS service, such as api.openai.com or "
            "localhost:8443. For plain HTTP, use --tap."
        )
    name = urlsplit(url).netloc.rpartition("@")[2].lower()
    return Tap(name=name, url=f"https://{name}", proxied=True)


def well_known_taps(asked: Collection[str], environment: Mapping[str, str]) -> list[Tap]:
    """Taps for the well-known variables that are set and were not asked for."""
    taps = []
    for name in (name for name in WELL_KNOWN if name not in asked):
        try:
            taps.append(named_tap(name, None, environment))
        except BadInput:  # Unset, or of no use to this agent either.
            continue
    return taps


def _is_url(url: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(url)
        is_host = re.fullmatch(r"[\w.:%-]+", parts.hostname or "")
        return parts.scheme in schemes and bool(is_host) and parts.port != 0
    except ValueError:
        return False


def agent_url(tap: Tap) -> str:
    """The tap's address, with the service's path and query."""
    url = urlsplit(tap.url)
    return url._replace(scheme="ws" if "ws" in url.scheme else "http", netloc=tap.address).geturl()


def filled(command: Sequence[str], urls: Mapping[str, str]) -> list[str]:
    """The command, with each {NAME} of a tap replaced by its address."""
    return [re.sub(r"\{(\w+)\}", lambda m: urls.get(m[1], m[0]), word) for word in command]
