"""`ModelDialect`: everything that stillframe knows about one model API."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol
from urllib.parse import quote, unquote

from stillframe._core.evidence.datamodel.events import Prompt
from stillframe._core.evidence.dialects.models.base.response import ResponseBuilder
from stillframe._core.evidence.dialects.payloads import Json

MODEL_PLACEHOLDER = "{model}"

BASIC_SETTINGS = frozenset({"temperature", "top_p", "max_tokens"})
LOCAL_SERVER_SETTINGS = BASIC_SETTINGS | {
    "stop",
    "seed",
    "top_k",
    "min_p",
    "presence_penalty",
    "frequency_penalty",
    "repeat_penalty",
}


@dataclass(frozen=True, kw_only=True)
class ModelFeatures:
    """What an API can express. Translating a prompt drops the rest, and reports it."""

    settings: Collection[str] = BASIC_SETTINGS
    """The settings that it takes, by OpenAI chat's names."""
    unofficial_settings: Collection[str] = ()
    """Settings that the vendor's own service lacks, and that local servers of its API take."""
    chat: bool = True
    """It takes messages with roles."""
    late_system: bool = True
    """A system message can come in the middle of a conversation."""
    tools: bool = True
    images: bool = True
    image_urls: bool = True
    """It takes an image by its HTTP address, and not only as a `data:` URL."""
    tool_result_images: bool = True
    json_mode: bool = True
    """It can be asked for any JSON, with no schema."""
    tool_choice_none: bool = True
    """If it takes `tool_choice`, that can also forbid calls to the tools that it is shown."""
    raw_prompt: bool = False
    """Its prompt reaches the model as it is, so the client has applied the chat template."""


class FetchJson(Protocol):
    """Gets a JSON object from a path under a server's root, or `{}` if that fails.

    With a `body`, it posts. `authorize` sends the Authorization header that the agent sent.
    """

    def __call__(self, path: str, body: Json | None = None, *, authorize: bool = False) -> Json: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelDialect:
    """One model API: where it is served, and how its requests and replies are read and written."""

    name: str
    aliases: tuple[str, ...] = ()
    """Other names that `--dialect` accepts."""
    paths: Mapping[str, Collection[str]]
    """How the path of a POST ends, and the keys that its JSON body must then have.

    `{model}` in a path stands for the name of the model. Requests are written to the first path.
    """

    parse_request: Callable[[Json], Prompt]
    """Pops what it understands from a request's body. What is left is the prompt's settings."""
    parse_response: Callable[[ResponseBuilder, Json], None]
    """Adds a whole reply, or one piece of a stream, to the response."""
    write_request: Callable[[Prompt], Json]
    """The body of an unstreamed request, without the name of the model."""
    features: ModelFeatures = ModelFeatures()

    housekeeping: str | None = None
    """A regular expression for the paths of calls that give no event, such as listing models."""
    prefix: str = ""
    """What comes before the path on the vendor's own server, such as /v1."""
    other_prefixes: str | None = None
    """A regular expression for base paths that need no prefix, such as another version's."""
    base_url_has_prefix: bool = False
    """Its clients expect the prefix in their base URL, and do not add it themselves."""
    url_variables: tuple[str, ...] = ()
    """The environment variables in which its clients look for the base URL."""
    host: str | None = None
    """A URL with this host is taken to speak this dialect. `*` stands for any text."""
    port: int | None = None
    """Likewise for a URL with this port and no path. It also completes a bare host name."""
    key_header: str = "Authorization"
    """The header for an API key. In Authorization, it is sent as a bearer token."""
    headers: Mapping[str, str] = field(default_factory=dict)
    """Other headers that every request needs."""
    feature_headers: tuple[str, ...] = ()
    """Headers that bear on the answer, in lower case. A retest sends them as they were recorded."""

    describe_server: Callable[[FetchJson, str | None], Json] | None = None
    """Asks a server about itself and a model. Gives fields of `Service`, or `{}` for a stranger."""

    @property
    def path(self) -> str:
        """The path that requests are written to."""
        return next(iter(self.paths))

    @property
    def has_model_in_path(self) -> bool:
        return MODEL_PLACEHOLDER in self.path


class PathMatch(NamedTuple):
    """A path that ends with one of a dialect's."""

    base: str
    """What comes before that ending."""
    model: str | None = None


def match_path(ending: str, path: str) -> PathMatch | None:
    """Split a path that has this ending, in which `{model}` stands for any name."""
    before, placeholder, after = ending.partition(MODEL_PLACEHOLDER)
    if not placeholder:
        return PathMatch(path.removesuffix(ending)) if path.endswith(ending) else None
    base, found, model = path.removesuffix(after).rpartition(before)
    return PathMatch(base, unquote(model)) if path.endswith(after) and found and model else None


def fill_model(url: str, model: str) -> str:
    """Put a name in place of `{model}`. It is escaped, since it may come from a stranger's run."""
    return url.replace(MODEL_PLACEHOLDER, quote(model, safe=":@"), 1)
