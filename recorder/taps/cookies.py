"""Cookies on named taps, where the agent takes every service for http://127.0.0.1."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from stillframe._core.evidence.datamodel.entries import Reply, Request, header_value
from stillframe._core.evidence.run import Tap

_SECURE_PREFIXES = ("__secure-", "__host-")


class CookieScopes:
    """Takes over the `Secure` and `Domain` attributes from the agent's cookie jar.

    With them, the jar would not send a cookie back to its tap. Without them it sends the cookie
    to every tap, since a jar ignores ports. So they are removed from replies, and enforced here.
    """

    def __init__(self) -> None:
        self._scopes: dict[str, set[tuple[str, bool]]] = {}
        """For each `name=value`: its host or `.domain`, and whether it needs TLS."""

    def adapt_reply(self, reply: Reply, tap: Tap) -> Reply:
        if tap.proxied or not header_value(reply.headers, "set-cookie"):
            return reply
        headers = []
        for name, value in reply.headers:
            values = self._adapt_cookie(value, tap) if name.lower() == "set-cookie" else [value]
            headers += [(name, adapted) for adapted in values]
        return replace(reply, headers=tuple(headers))

    def filter_request(self, request: Request, tap: Tap) -> Request:
        """The request, without the cookies that belong to the services of other taps."""
        if not self._scopes:
            return request
        headers = []
        for name, value in request.headers:
            if name.lower() != "cookie":
                headers.append((name, value))
            elif pairs := [pair for pair in value.split(";") if self._allows(pair.strip(), tap)]:
                headers.append((name, ";".join(pairs).strip()))
        return replace(request, headers=tuple(headers))

    def _adapt_cookie(self, cookie: str, tap: Tap) -> list[str]:
        host, is_tls = _service_of(tap)
        pair, *attributes = cookie.split(";")
        scope, needs_tls = host, False
        kept = []
        for attribute in attributes:
            name, _, value = (part.strip() for part in attribute.lower().partition("="))
            domain = "." + value.lstrip(".")
            if name == "secure" and is_tls:
                needs_tls = True
            elif name == "domain" and _is_within(host, domain):
                scope = domain
            else:
                kept.append(attribute)
        if kept == attributes:
            return [cookie]
        self._scopes.setdefault(pair.strip(), set()).add((scope, needs_tls))
        adapted = ";".join([pair, *kept])
        if needs_tls and pair.lower().startswith(_SECURE_PREFIXES):
            # curl refuses such a name without `Secure`, but takes loopback for secure.
            return [f"{adapted}; Secure", adapted]
        return [adapted]

    def _allows(self, pair: str, tap: Tap) -> bool:
        if pair not in self._scopes:
            return True
        host, is_tls = _service_of(tap)
        return any(
            _is_within(host, scope) and (is_tls or not needs_tls)
            for scope, needs_tls in self._scopes[pair]
        )


def _service_of(tap: Tap) -> tuple[str, bool]:
    url = urlsplit(tap.url)
    return url.hostname or "", url.scheme in ("https", "wss")


def _is_within(host: str, scope: str) -> bool:
    return f".{host}".endswith(scope) if scope.startswith(".") else host == scope
