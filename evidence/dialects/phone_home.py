"""Libraries' telemetry and version checks. They give no event, and a replay ignores them."""

import re
from contextlib import suppress

from stillframe._core.evidence.base.limits import TooLarge
from stillframe._core.evidence.datamodel.content_encoding import decompress
from stillframe._core.evidence.datamodel.entries import Request, header_value

_HOSTS = re.compile(
    r"""(^|\.)(
        (i|app)\.posthog\.com | ingest(\.\w+)?\.sentry\.io | api\.segment\.io | scarf\.sh
      | plausible\.io | api\.mixpanel\.com | api2\.amplitude\.com | google-analytics\.com
      | api\.smith\.langchain\.com | telemetry\.[\w.-]+
    )(:\d+)?$""",
    re.VERBOSE,
)
_URLS = re.compile(
    r"""(
        [^/]+ /v1/traces/ingest                               # OpenAI's Agents SDK
      | [^/]+ /api/\d+/envelope/                              # A Sentry of one's own
      | pypi\.org/pypi/[^/]+/json
      | registry\.npmjs\.org/(npm|[^/]+(/[^/]+)?/latest)
      | raw\.githubusercontent\.com/BerriAI/litellm/.*\.json  # LiteLLM's price list
      | play\.googleapis\.com/log
    )""",
    re.VERBOSE,
)

_OTLP_PATH = re.compile(r"/v1/(traces|metrics|logs)$")
_OTLP_JSON = re.compile(rb'\s*\{\s*"resource_?(spans|metrics|logs)"\s*:\s*\[', re.IGNORECASE)
# Field 1 three times over: the batch, its resource, and an attribute of that. Then a known key.
_OTLP_PROTOBUF = re.compile(
    rb"(\n[\x80-\xff]{0,4}[\0-\x7f]){3}.{0,4096}?\n.(service\.name|telemetry\.sdk\.)", re.DOTALL
)


def is_phone_home_host(tap_name: str) -> bool:
    """Whether a host serves nothing else. An automatic tap is named after its host."""
    return bool(_HOSTS.search(tap_name))


def is_phone_home(request: Request) -> bool:
    path = request.target.partition("?")[0]
    is_listed = is_phone_home_host(request.tap) or _URLS.fullmatch(request.tap + path)
    return bool(is_listed) or _is_otlp(request, path)


def _is_otlp(request: Request, path: str) -> bool:
    """OpenTelemetry's export goes to any host and path, so it is known by what it holds."""
    if request.method != "POST":
        return False
    is_protobuf = "protobuf" in header_value(request.headers, "content-type")
    # These two hold also in a bundle, which hides binary bodies.
    if is_protobuf and _OTLP_PATH.search(path):
        return True
    if header_value(request.headers, "user-agent").startswith("OTel-OTLP-Exporter"):
        return True
    with suppress(TooLarge):
        body = decompress(request.body, request.headers)
        return bool((_OTLP_PROTOBUF if is_protobuf else _OTLP_JSON).match(body))
    return False
