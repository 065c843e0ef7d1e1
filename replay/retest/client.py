"""Puts questions to one model, with retries, and adapts them to what it refuses."""

import dataclasses
import random
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from time import monotonic, sleep
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
import urllib3
from msgspec import Struct
from msgspec.structs import replace
from urllib3 import exceptions

from stillframe._core.evidence.base import http, jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.limits import BODY
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.entries import Request, Stated
from stillframe._core.evidence.datamodel.events import Prompt, Response
from stillframe._core.evidence.dialects.models.base.dialect import fill_model
from stillframe._core.evidence.dialects.models.base.read import parse_reply
from stillframe._core.evidence.dialects.models.base.registry import ModelPluginError
from stillframe._core.redact.capture.credentials import Scrubber
from stillframe._core.redact.capture.known_values import MASK
from stillframe._core.replay.retest.askable import find_obstacle
from stillframe._core.replay.retest.endpoint import Endpoint, get_dialect
from stillframe._core.replay.retest.question import MALFORMED, Question
from stillframe._core.replay.retest.refusals import (
    Adaptation,
    Remedy,
    adapt,
    find_adaptation,
    find_remedy,
)
from stillframe._core.replay.retest.request import ModelRequest, build_request

_FIRST_BACKOFF_SECONDS = 0.5
_MAX_BACKOFF_SECONDS = 30
_REFUSAL_STATUSES = (400, 404, 422)  # The Responses API gives 404 for an item that it did not keep.
_MAX_REFUSALS = 10
_REFUSED_IMAGE = re.compile(
    r"(?i)(?:image|vision|multimodal)[^.]{0,40}(?:not|only) supported"
    r"|not support[^.]{0,20}(?:image|vision|multimodal)"
)


class RetryPolicy(NamedTuple):
    """How long to wait for a reply, and how often to try again after a 429 or 5xx."""

    timeout: float = 300
    """Seconds for one reply. A phone may take minutes."""
    retries: int = 3


class ModelAnswer(Struct, frozen=True):
    """A model's response to a recorded prompt. The answer cache stores it by these names."""

    response: Response
    lost: tuple[str, ...] = ()
    """What of the recorded request the model was not sent."""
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


def send_request(endpoint: Endpoint, request: ModelRequest, policy: RetryPolicy) -> Response:
    """Post a request. Whatever goes wrong is the response's error, and no key is left in it."""
    result = _post(endpoint, request, policy.timeout)
    for retry in range(policy.retries):
        longest_wait = max(policy.timeout, _MAX_BACKOFF_SECONDS)
        if not result.should_retry or result.retry_after > longest_wait:
            break
        backoff = min(_FIRST_BACKOFF_SECONDS * 2 ** min(retry, 10), _MAX_BACKOFF_SECONDS)
        sleep(result.retry_after or backoff * random.uniform(1, 1.25))
        result = _post(endpoint, request, policy.timeout)
    return _mask_credentials(result.response, endpoint)


SendRequest = Callable[[Endpoint, ModelRequest, RetryPolicy], Response]


class ModelClient:
    """Asks one model, and remembers what it refuses. Several threads may use it at once.

    `chosen` names the settings of the user's variant, which are never dropped for a refusal: the
    row would claim what was not tried. `is_local` says that the server is llama.cpp or Ollama.
    """

    def __init__(
        self,
        endpoint: Endpoint,
        policy: RetryPolicy,
        send: SendRequest = send_request,
        *,
        chosen: Collection[str] = (),
        is_local: bool = False,
    ) -> None:
        self._endpoint = endpoint
        self._policy = policy
        self._send = send
        self._dialect = get_dialect(endpoint.dialect)
        if is_local:  # llama.cpp refuses an image in a tool's result, or drops it without a word.
            features = dataclasses.replace(self._dialect.features, tool_result_images=False)
            self._dialect = dataclasses.replace(self._dialect, features=features)
        self._chosen = chosen
        self._unofficial = self._dialect.features.unofficial_settings if is_local else chosen
        # By the model's name, which is the recorded one where the user gave none.
        self._adaptations: dict[str | None, list[Adaptation]] = defaultdict(list)
        self._remedies: dict[str | None, list[Remedy]] = defaultdict(list)

    def ask(self, question: Question) -> ModelAnswer:
        dialect = self._dialect
        model = self._endpoint.name or question.prompt.model
        try:
            reason = question.not_askable
            if reason := reason or find_obstacle(question.prompt, question.needed_tools, dialect):
                return ModelAnswer(Response(error=f"not asked: {reason}"), not_askable=reason)
            if model or not dialect.has_model_in_path:
                return self._ask_until_taken(question, model)
            error = f"{dialect.name} needs a model. Add #NAME to its URL"
        except ModelPluginError as failure:
            error = str(failure)
        except MALFORMED:
            logger.debug("A prompt cannot be written as %s", dialect.name, exc_info=True)
            error = f"this prompt cannot be written as {dialect.name}"
        return ModelAnswer(Response(error=error))

    def _ask_until_taken(self, question: Question, model: str | None) -> ModelAnswer:
        """Adapt the request while its error changes. Only what led to an answer is remembered."""
        adaptations = list(self._adaptations[model])
        remedies = list(self._remedies[model])
        answer, request = self._try(question, model, remedies, adaptations)
        for _ in range(_MAX_REFUSALS):
            error = answer.response.error
            if not error or answer.response.status not in _REFUSAL_STATUSES:
                break
            if (remedy := find_remedy(error, question)) and remedy not in remedies:
                remedies.append(remedy)
            elif adaptation := find_adaptation(error, request, self._chosen):
                adaptations.append(adaptation)
            else:
                break
            adapted, request = self._try(question, model, remedies, adaptations)
            if adapted.response.error == error:
                break
            answer = adapted
            if not answer.response.error:
                self._adaptations[model] = adaptations
                self._remedies[model] = remedies
        return answer

    def _try(
        self,
        question: Question,
        model: str | None,
        remedies: list[Remedy],
        adaptations: list[Adaptation],
    ) -> tuple[ModelAnswer, ModelRequest]:
        for remedy in remedies:
            question = remedy(question)
        request = adapt(
            build_request(question, model, self._dialect, self._unofficial), adaptations
        )
        return ModelAnswer(self._send(self._endpoint, request, self._policy), request.lost), request


def send_prompt(endpoint: Endpoint, prompt: Prompt, policy: RetryPolicy) -> ModelAnswer:
    """Ask a model one prompt that is not from a recording."""
    return ModelClient(endpoint, policy).ask(Question(prompt))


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


def _post(endpoint: Endpoint, request: ModelRequest, timeout: float) -> _PostResult:
    headers = endpoint.headers | request.headers | {"Content-Type": "application/json"}
    headers["Content-Length"] = str(sum(map(len, request.body)))
    started = monotonic()
    try:
        reply = _pool(endpoint).urlopen(
            "POST",
            fill_model(endpoint.url, request.model or ""),
            redirect=False,  # It would take the prompt and the key somewhere else.
            body=request.body,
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
    if response.error and _REFUSED_IMAGE.search(response.error):  # llama.cpp says so with a 500.
        return _PostResult(replace(response, error=f"{response.error}. Try --no-images"))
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
