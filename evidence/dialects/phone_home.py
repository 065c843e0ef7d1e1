"""Libraries' telemetry and version checks. They give no event, and a replay ignores them."""

import re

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
        [^/]+ (/.*otel)? /v1/(traces|metrics|logs)(/ingest)?  # OpenTelemetry, OpenAI's Agents SDK
      | [^/]+ /api/\d+/envelope/                              # A Sentry of one's own
      | pypi\.org/pypi/[^/]+/json
      | registry\.npmjs\.org/(npm|[^/]+(/[^/]+)?/latest)
      | raw\.githubusercontent\.com/BerriAI/litellm/.*\.json  # LiteLLM's price list
      | play\.googleapis\.com/log
    )""",
    re.VERBOSE,
)


def is_phone_home_host(tap_name: str) -> bool:
    """Whether a host serves nothing else. An automatic tap is named after its host."""
    return bool(_HOSTS.search(tap_name))


def is_phone_home(tap_name: str, target: str) -> bool:
    path = target.partition("?")[0]
    return is_phone_home_host(tap_name) or bool(_URLS.fullmatch(tap_name + path))
