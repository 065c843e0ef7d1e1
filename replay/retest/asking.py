"""One prompt put to one model. `ask` takes and gives plain values, so any process can run it."""

import os
import random
from contextlib import suppress
from functools import cache
from time import monotonic, sleep
from typing import Any, NamedTuple

import urllib3
from msgspec import Struct
from msgspec.structs import replace
from urllib3 import exceptions

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.tls import upstream_context
from stillframe._core.evidence.datamodel.entries import End, Reply, Request, Stated
from stillframe._core.evidence.datamodel.events import Prompt, Response, from_entry, to_entry
from stillframe._core.evidence.dialects import models
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.models.translate import translate_prompt
from stillframe._core.redact.credentials import Scrubber
from stillframe._core.redact.known_values import MASK
from stillframe._core.replay.retest.endpoint import Endpoint

_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 30
_MOST_CONNECTIONS = 256


class Patience(NamedTuple):
    timeout: float = 300
    """Seconds for one reply. A phone may take minutes."""
    retries: int = 3


class Answer(Struct, frozen=True):
    response: Response
    lost: tuple[str, ...] = ()
    """What of the prompt could not be said in the model's dialect."""

    @property
    def may_pass(self) -> bool:
        """Whether it is an error that asking again later might not meet."""
        status = self.response.status
        return bool(self.response.error) and (not status or status in (401, 403) or _busy(status))


def ask(endpoint: Endpoint, prompt: Prompt, patience: Patience) -> Answer:
    """Whatever goes wrong is the response's error. No key is left in what comes back."""
    try:
        prompt, lost = translate_prompt(
            replace(prompt, model=endpoint.name or prompt.model), endpoint.dialect
        )
        body = jsontext.dumps(models.request(prompt)).encode()
    except (AttributeError, LookupError, TypeError):  # An import or a bundle can hold any shape.
        return Answer(Response(error=f"this prompt cannot be written as {endpoint.dialect}"))
    for attempt in range(patience.retries + 1):
        response, pause = _post(endpoint, body, patience.timeout)
        if pause is None or pause > max(patience.timeout, _LONGEST_PAUSE):
            break
        if attempt < patience.retries:
            backoff = min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE)
            sleep(pause or backoff * random.uniform(1, 1.25))
    return Answer(_scrubbed(response, endpoint), tuple(lost))


def get(endpoint: Endpoint, url: str) -> Any:
    """The JSON at another address of the same server, or None."""
    with suppress(exceptions.HTTPError):
        reply = _pool(endpoint).urlopen("GET", url, False, headers=endpoint.headers, timeout=2)
        return jsontext.try_loads(reply.data) if reply.status == 200 else None
    return None


def _post(endpoint: Endpoint, body: bytes, timeout: float) -> tuple[Response, float | None]:
    """The response, and if it is worth trying again, how long the server asks to be left alone."""
    headers = endpoint.headers | {"Content-Type": "application/json"}
    began = monotonic()
    try:
        # A redirect is not followed: it would take the prompt and the key somewhere else.
        reply = _pool(endpoint).urlopen(
            "POST",
            endpoint.url,
            False,
            body=body,
            headers=headers,
            timeout=timeout,
            preload_content=False,
        )
        data = _body(reply, began + timeout)
    except exceptions.NewConnectionError as error:
        reason = getattr(error.__cause__, "strerror", None) or "no connection"
        return Response(error=f"cannot reach {endpoint}: {reason}"), None
    except exceptions.TimeoutError:
        return Response(error=f"no answer in {timeout:g} s"), None
    except exceptions.ProtocolError:
        return Response(error="the connection broke"), 0
    except (exceptions.HTTPError, BadInput) as error:
        return Response(error=str(error)), None
    response = replace(_read(endpoint, reply.status, data), seconds=monotonic() - began)
    with suppress(exceptions.InvalidHeader):
        if _busy(reply.status):
            return response, urllib3.Retry().get_retry_after(reply) or 0
    return response, 0 if _busy(reply.status) else None


def _busy(status: int) -> bool:
    return status == 429 or status >= 500


def _body(reply: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
    data, most = bytearray(), BODY.value
    while piece := reply.read1(1 << 20):
        data += piece
        if len(data) > most or monotonic() > deadline:
            reply.close()
            raise BODY.refusal("The reply") if len(data) > most else exceptions.TimeoutError
    reply.release_conn()
    return bytes(data)


def _read(endpoint: Endpoint, status: int, data: bytes) -> Response:
    call = Call(Request(method="POST", target=""), 0, 0, 0.0, Reply(status=status, body=data))
    call.end = End()
    with suppress(Exception):  # As when a recording is read: a reply may have any shape.
        event = from_entry(to_entry(models.response(models.BY_NAME[endpoint.dialect], call)))
        if isinstance(event, Response):
            return replace(event, entries=(), time=None)
    return Response(status=status, error=f"the reply is not {endpoint.dialect}. Try --dialect")


def _scrubbed(response: Response, endpoint: Endpoint) -> Response:
    if not endpoint.key and "?" not in endpoint.url:
        return response
    if response.error and endpoint.key:  # Here even a key that looks like a word is masked.
        response = replace(response, error=response.error.replace(endpoint.key, MASK))
    scrubber = Scrubber({"MODEL_API_KEY": endpoint.key.rpartition(":")[2]})
    scrubber.entry(
        Request(method="POST", target=endpoint.url, headers=(*endpoint.headers.items(),))
    )
    event = from_entry(Stated(body=scrubber.entry(to_entry(response)).body))
    assert isinstance(event, Response)
    return event


def _pool(endpoint: Endpoint) -> urllib3.PoolManager:
    scheme, proxy = endpoint.url.partition(":")[0], None
    if endpoint.host:
        from urllib.request import getproxies, proxy_bypass

        proxy = None if proxy_bypass(endpoint.host) else getproxies().get(scheme)
    return _connections(scheme, proxy, os.getpid())


@cache
def _connections(scheme: str, proxy: str | None, process: int) -> urllib3.PoolManager:
    """A forked worker must not share its parent's sockets, so `process` is part of the key."""
    options: dict[str, Any] = {"maxsize": _MOST_CONNECTIONS, "retries": False}
    if scheme == "https":
        options["ssl_context"] = upstream_context()
    return urllib3.ProxyManager(proxy, **options) if proxy else urllib3.PoolManager(**options)
