"""Sends one prompt to one model, with retries, from this process or from a cluster's worker."""

import dataclasses
import random
import socket
from functools import partial
from time import monotonic, sleep
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
import urllib3
from msgspec import Struct
from msgspec.structs import replace
from urllib3 import exceptions

from stillframe._core.evidence.base import http, jsontext
from stillframe._core.evidence.base.cluster import Cluster
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import Request, Stated
from stillframe._core.evidence.datamodel.events import Prompt, Response
from stillframe._core.evidence.dialects.models.base.dialect import fill_model
from stillframe._core.evidence.dialects.models.base.read import parse_reply
from stillframe._core.evidence.dialects.models.base.registry import ModelPluginError
from stillframe._core.evidence.dialects.models.base.translate import translate_prompt, write_body
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.redact.capture.known_values import MASK
from stillframe._core.replay.retest.endpoint import Endpoint, get_dialect, read_key

_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 30


class RetryPolicy(NamedTuple):
    """How long to wait for a reply, and how often to try again after a 429 or 5xx."""

    timeout: float = 300
    """Seconds for one reply. A phone may take minutes."""
    retries: int = 3


class ModelAnswer(Struct, frozen=True):
    """A model's response to a recorded prompt. The answer cache stores it by these names."""

    response: Response
    lost: tuple[str, ...] = ()
    """What of the prompt could not be expressed in the model's dialect."""
    not_askable: str | None = None
    """Why the model was not asked. Such a step is in no score."""

    @property
    def is_transient_error(self) -> bool:
        """Whether it is an error that may be gone when the retest is run again."""
        if not self.response.error or self.not_askable:
            return False
        status = self.response.status
        return not status or status in (401, 403) or _is_retryable(status)


class _PostResult(NamedTuple):
    response: Response
    should_retry: bool = False
    retry_after: float = 0
    """The seconds that the server asked us to wait, if it did."""


def send_prompt(endpoint: Endpoint, prompt: Prompt, policy: RetryPolicy) -> ModelAnswer:
    """Ask a model. Whatever goes wrong is the response's error, and no key is left in it."""
    dialect = get_dialect(endpoint.dialect)
    model = endpoint.name or prompt.model
    url = endpoint.url
    if dialect.has_model_in_path:
        if not model:
            return ModelAnswer(
                Response(error=f"{dialect.name} needs a model. Add #NAME to its URL")
            )
        url = fill_model(url, model)
    try:
        prompt, lost = translate_prompt(replace(prompt, model=model), dialect)
        body = jsontext.dumps(write_body(prompt, dialect)).encode()
    except ModelPluginError as error:
        return ModelAnswer(Response(error=str(error)))
    except (AttributeError, LookupError, TypeError):  # An import or a bundle can hold any shape.
        logger.debug("A prompt cannot be written as %s", dialect.name, exc_info=True)
        return ModelAnswer(Response(error=f"this prompt cannot be written as {dialect.name}"))
    response = _post_with_retries(endpoint, url, body, policy)
    return ModelAnswer(_mask_credentials(response, endpoint), tuple(lost))


def list_models(endpoint: Endpoint) -> list[str]:
    """The names in the server's OpenAI-style /models. Empty if it has no such list."""
    base = endpoint.url.partition("?")[0].removesuffix(get_dialect(endpoint.dialect).path)
    url = f"{base}/models" if urlsplit(base).path else f"{base}/v1/models"
    try:
        reply = _pool(endpoint).urlopen(
            "GET", url, redirect=False, headers=endpoint.headers, timeout=2
        )
    except exceptions.HTTPError:
        logger.debug("%s did not list its models", endpoint, exc_info=True)
        return []
    match jsontext.try_loads(reply.data):
        case {"data": list(models)} if reply.status == 200:
            return [
                str(model["id"]) for model in models if isinstance(model, dict) and "id" in model
            ]
    return []


def _pool(endpoint: Endpoint) -> urllib3.PoolManager:
    # To a proxy, loopback would be its own machine.
    return http.client(endpoint.url, use_proxy=bool(endpoint.host))


def _post_with_retries(endpoint: Endpoint, url: str, body: bytes, policy: RetryPolicy) -> Response:
    result = _post(endpoint, url, body, policy.timeout)
    for retry in range(policy.retries):
        if not result.should_retry or result.retry_after > max(
            policy.timeout, _MAX_BACKOFF_SECONDS
        ):
            break
        backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** min(retry, 10), _MAX_BACKOFF_SECONDS)
        sleep(result.retry_after or backoff * random.uniform(1, 1.25))
        result = _post(endpoint, url, body, policy.timeout)
    return result.response


def _post(endpoint: Endpoint, url: str, body: bytes, timeout: float) -> _PostResult:
    headers = endpoint.headers | {"Content-Type": "application/json"}
    started = monotonic()
    try:
        reply = _pool(endpoint).urlopen(
            "POST",
            url,
            redirect=False,  # It would take the prompt and the key somewhere else.
            body=body,
            headers=headers,
            timeout=timeout,
            preload_content=False,
        )
        data = _read_body(reply, deadline=started + timeout)
    except exceptions.NewConnectionError as error:
        reason = getattr(error.__cause__, "strerror", None) or "no connection"
        return _PostResult(Response(error=f"cannot reach {endpoint}: {reason}"))
    except exceptions.TimeoutError:
        return _PostResult(Response(error=f"no answer in {timeout:g} s"))
    except exceptions.ProtocolError:
        return _PostResult(Response(error="the connection broke"), should_retry=True)
    except (exceptions.HTTPError, BadInput) as error:
        return _PostResult(Response(error=str(error)))
    response = replace(_parse_reply(endpoint, reply.status, data), seconds=monotonic() - started)
    if _is_retryable(reply.status):
        return _PostResult(response, should_retry=True, retry_after=_retry_after(reply))
    return _PostResult(response)


def _is_retryable(status: int) -> bool:
    return status == 429 or status >= 500


def _retry_after(reply: urllib3.BaseHTTPResponse) -> float:
    try:
        return urllib3.Retry().get_retry_after(reply) or 0
    except exceptions.InvalidHeader:
        return 0


def _read_body(reply: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
    """The socket's timeout is for each read, so a server that trickles needs a deadline too."""
    data = bytearray()
    max_bytes = BODY.value
    while piece := reply.read1(1 << 20):
        data += piece
        if len(data) > max_bytes:
            reply.close()
            raise BODY.refusal("The reply")
        if monotonic() > deadline:
            reply.close()
            raise exceptions.TimeoutError
    reply.release_conn()
    return bytes(data)


def _parse_reply(endpoint: Endpoint, status: int, body: bytes) -> Response:
    try:
        response = parse_reply(get_dialect(endpoint.dialect), status, body)
        # A dialect copies values unchecked. One of the wrong type, or nested too deep, would end
        # the whole retest when it is read back from the answer cache.
        return _decode_response(jsontext.dumps(response))
    except ModelPluginError as error:
        return Response(status=status, error=str(error))
    except Exception:  # A reply may have any shape.
        logger.debug("A reply cannot be read as %s", endpoint.dialect, exc_info=True)
        return Response(status=status, error=f"the reply is not {endpoint.dialect}. Try --dialect")


def _mask_credentials(response: Response, endpoint: Endpoint) -> Response:
    """Mask the key, and any credential in the URL's query, where the server has echoed it."""
    if not endpoint.key and "?" not in endpoint.url:
        return response
    if response.error and endpoint.key:  # Here even a key that looks like a word is masked.
        response = replace(response, error=response.error.replace(endpoint.key, MASK))
    # The scrubber learns credentials from a request, and masks them in the entries after it.
    scrubber = Scrubber({"MODEL_API_KEY": endpoint.key.rpartition(":")[2]})
    headers = tuple(endpoint.headers.items())
    scrubber.scrub_entry(Request(method="POST", target=endpoint.url, headers=headers))
    return _decode_response(
        scrubber.scrub_entry(Stated(body=jsontext.dumps(response).encode())).body
    )


def _decode_response(data: str | bytes) -> Response:
    return msgspec.convert(jsontext.loads(data), Response)


def check_cluster_credentials(endpoint: Endpoint) -> None:
    """Refuse credentials that a worker could only get through the cluster's scheduler."""
    if (endpoint.key and not endpoint.key_env) or str(endpoint) != endpoint.url:
        raise BadInput(
            f"The credentials of {endpoint} would pass through the scheduler. Take them out of "
            "the URL, and name with --key-env a variable that the workers have too."
        )


def send_prompt_on_cluster(
    cluster: Cluster, endpoint: Endpoint, prompt: Prompt, policy: RetryPolicy
) -> ModelAnswer:
    """Have a worker ask the model. It reads the key from its own environment."""
    keyless = dataclasses.replace(endpoint, key="")
    return cluster.call(partial(_send_from_worker, socket.gethostname(), keyless, prompt, policy))


def _send_from_worker(
    client_host: str, endpoint: Endpoint, prompt: Prompt, policy: RetryPolicy
) -> ModelAnswer:
    worker_host = socket.gethostname()
    if not endpoint.host and worker_host != client_host:  # Another model could answer in its name.
        raise BadInput(
            f"To the worker on {worker_host}, {endpoint} is its own machine. "
            "Give --model an address that means the same to every worker."
        )
    try:
        key = read_key(endpoint.key_env) if endpoint.key_env else ""
    except BadInput:
        raise BadInput(
            f"The worker on {worker_host} has no API key in {endpoint.key_env}, and keys are not "
            "sent to workers. Export it where `dask worker` starts."
        ) from None
    return send_prompt(dataclasses.replace(endpoint, key=key), prompt, policy)
