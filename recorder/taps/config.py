"""Which taps a run gets, and the URLs that the agent is given for them."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.dialects.browser_dialect import browser_variables
from stillframe._core.evidence.dialects.models.base.registry import model_dialects
from stillframe._core.evidence.run import Tap


def well_known_variables() -> list[str]:
    """The environment variables that are tapped whenever they are set."""
    return [*model_dialects(plugins=True).url_variables(), *browser_variables()]


def resolve_taps(
    urls: Mapping[str, str | None], proxy: str | Sequence[str], environment: Mapping[str, str]
) -> tuple[Tap, ...]:
    """A run's taps: those of --tap, the well-known variables that are set, and those of --proxy."""
    hosts = [proxy] if isinstance(proxy, str) else proxy
    return (
        *(named_tap(name, url, environment) for name, url in urls.items()),
        *_well_known_taps(urls, environment),
        *dict.fromkeys(map(_proxied_tap, hosts)),
    )


def named_tap(name: str, url: str | None, environment: Mapping[str, str]) -> Tap:
    """The tap for --tap NAME=URL. With no URL, it is taken from the variable of that name."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise BadInput(
            "A tap needs the name of the variable that the agent reads, as in "
            "--tap OPENAI_BASE_URL=http://127.0.0.1:8080/v1"
        )
    if url is None:
        url = environment.get(name)
        if not url:
            raise BadInput(f"{name} is not set. Set it, or give the address: --tap {name}=URL")
    url = model_dialects(plugins=True).complete_url(name, url.strip())
    if not _is_url(url, ("http", "https", "ws", "wss")):
        raise BadInput(
            f"The address of {name} is not a URL that can be tapped. Give one such as "
            "http://127.0.0.1:8080/v1, with http, https, ws or wss."
        )
    return Tap(name=name, url=url)


def _proxied_tap(host: str) -> Tap:
    url = host if "://" in host else f"https://{host}"
    if not _is_url(url, ("https",)):
        raise BadInput(
            "--proxy takes the host of an HTTPS service, such as api.openai.com or "
            "localhost:8443. For plain HTTP, use --tap."
        )
    name = host_and_port(url).lower()
    return Tap(name=name, url=f"https://{name}", proxied=True)


def _well_known_taps(already_named: Collection[str], environment: Mapping[str, str]) -> list[Tap]:
    taps = []
    for name in well_known_variables():
        if name not in already_named:
            with suppress(BadInput):  # It is unset, or of no use to this agent either.
                taps.append(named_tap(name, None, environment))
    return taps


def _is_url(url: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(re.fullmatch(r"[\w.:%-]+", parts.hostname or ""))
        return parts.scheme in schemes and has_host and parts.port != 0
    except ValueError:
        return False


def host_and_port(url: str) -> str:
    """A URL's host, and its port if it names one, without any user name or password."""
    return urlsplit(url).netloc.rpartition("@")[2]


def own_hosts(tap: Tap) -> tuple[str, str]:
    """The two values of a Host header that name the tap itself."""
    return tap.address, tap.address.replace("127.0.0.1", "localhost")


def agent_url(tap: Tap) -> str:
    """The URL that the agent is given: the tap's address, with the service's path and query."""
    url = urlsplit(tap.url)
    return url._replace(scheme="ws" if "ws" in url.scheme else "http", netloc=tap.address).geturl()


def expand_tap_names(command: Sequence[str], urls: Mapping[str, str]) -> list[str]:
    """The command, with each {NAME} of a tap replaced by its URL."""

    def expand(placeholder: re.Match[str]) -> str:
        return urls.get(placeholder[1], placeholder[0])

    return [re.sub(r"\{(\w+)\}", expand, word) for word in command]
