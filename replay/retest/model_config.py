"""What a retest compares: each a model on a device, with or without a variant of the prompts."""

import dataclasses
import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.base.log import logger
from stillframe._core.evidence.datamodel.events import Prompt, Turn
from stillframe._core.evidence.datamodel.provenance import Provenance, Service
from stillframe._core.evidence.dialects.models.base.translate import SCHEMA_WRAPPERS
from stillframe._core.evidence.dialects.models.base.write import split_system
from stillframe._core.recorder.provenance import collect_provenance, describe_model_server
from stillframe._core.replay.retest.cases import RecordedModel
from stillframe._core.replay.retest.client import (
    ModelClient,
    RetryPolicy,
    SendRequest,
    list_models,
    send_request,
)
from stillframe._core.replay.retest.endpoint import Endpoint, endpoint

MODEL_TAP = "MODEL"
"""The name of the tap under which a stored retest has its model."""

_NUMERIC_SETTINGS = (
    "temperature",
    "top_p",
    "top_k",
    "min_p",
    "seed",
    "max_tokens",
    "repeat_penalty",
)
_VARIANT_HINT = "Write it as temperature=0.7,seed=1 or as system=FILE."


class Variant(Struct, frozen=True, kw_only=True):
    """A change to every prompt: another system prompt, or other settings."""

    name: str = ""
    system: str | None = None
    settings: dict[str, Any] = {}
    """None takes a setting away. `schema=None` takes away the schema."""

    def apply(self, prompt: Prompt) -> Prompt:
        if self.system is None and not self.settings:
            return prompt
        merged = prompt.settings | self.settings
        settings = {
            key: value
            for key, value in merged.items()
            if value is not None or key not in self.settings
        }
        if "max_tokens" in self.settings and "max_completion_tokens" in settings:
            settings["max_completion_tokens"] = settings.pop("max_tokens", None)
        if "schema" in self.settings:
            for key in ("schema", *SCHEMA_WRAPPERS):
                settings.pop(key, None)
            prompt = replace(prompt, schema=self.settings["schema"])
        if self.system is not None:
            system = (Turn(role="system", text=self.system),) if self.system else ()
            prompt = replace(prompt, messages=system + split_system(prompt)[1])
        return replace(prompt, settings=settings)


class ModelConfig(Struct, frozen=True):
    """One model with one variant: a row of the report."""

    label: str
    endpoint: Endpoint
    provenance: Provenance
    variant: Variant = Variant()
    noise_floor_for: RecordedModel | None = None
    """Set where the user did not name the model, and it is asked for the noise floor alone."""

    @property
    def service(self) -> Service:
        return self.provenance.services[MODEL_TAP]

    @property
    def fingerprint(self) -> str:
        """A hash of everything known that could change its answers."""
        asked = (
            self.label,
            str(self.endpoint),
            self.endpoint.name,
            self.variant,
            self.noise_floor_for,
        )
        weights = self.service.model_file, self.service.model_sha256, self.service.context
        return sha256(jsontext.dumps([asked, weights]).encode()).hexdigest()

    def connect(self, policy: RetryPolicy, send: SendRequest = send_request) -> ModelClient:
        # Only llama.cpp and Ollama tell their version.
        is_local = bool(self.service.version)
        return ModelClient(
            self.endpoint, policy, send, chosen=self.variant.settings, is_local=is_local
        )

    def takes_cases_of(self, recorded: RecordedModel) -> bool:
        """Whether it is asked the prompts that this recorded model answered."""
        return self.noise_floor_for in (None, recorded)

    def is_same_model(self, recorded: RecordedModel) -> bool:
        """Whether this is the recorded model, asked as it was then. A port alone proves nothing."""
        service = self.service
        if self.variant.name or self.noise_floor_for:
            return self.noise_floor_for == recorded
        if recorded.sha256 or service.model_sha256:
            return recorded.sha256 == service.model_sha256
        if not recorded.url or urlsplit(recorded.url).netloc != urlsplit(self.endpoint.url).netloc:
            return False
        if recorded.file or service.model_file:
            return recorded.file == service.model_file
        names = recorded.name_in_request, recorded.name_in_response
        return bool(service.model) and service.model in names


def probe_models(
    endpoints: Sequence[Endpoint], variants: Sequence[Variant] = ()
) -> list[ModelConfig]:
    """Ask each server about its model. Gives each model as it is, and then with each variant."""
    this_machine = collect_provenance(())
    plain_configs = [_probe_model(model, this_machine) for model in endpoints]
    labels = [config.label for config in plain_configs]
    unique_variants = {variant.name: variant for variant in variants}.values()
    configs = []
    for number, config in enumerate(plain_configs, 1):
        label = f"{config.label} ({number})" if labels.count(config.label) > 1 else config.label
        for variant in (Variant(), *unique_variants):
            configs.append(
                replace(config, label=f"{label} {variant.name}".strip(), variant=variant)
            )
    return configs


def probe_recorded_model(recorded: RecordedModel) -> ModelConfig | None:
    """The recorded model, if its server says that it still has it."""
    if not recorded.url or not recorded.dialect:
        return None
    try:
        server = endpoint(recorded.url, dialect=recorded.dialect)
    except BadInput:
        logger.debug("The recorded model cannot be asked again", exc_info=True)
        return None
    if server.host and server.url.startswith("https"):  # A paid API is never asked unbidden.
        return None
    model = dataclasses.replace(server, name=recorded.name_in_request)
    config = _probe_model(model, collect_provenance(()))
    if recorded.sha256 or recorded.file:
        is_same = config.is_same_model(recorded)
    else:
        names = {recorded.name_in_request, recorded.name_in_response}
        is_same = not config.service.model_file and not names.isdisjoint(list_models(server))
    return replace(config, noise_floor_for=recorded) if is_same else None


def _probe_model(model: Endpoint, this_machine: Provenance) -> ModelConfig:
    url = urlsplit(model.url)
    authorization = model.headers.get("Authorization", "")
    service = describe_model_server(model.url, url.path, model.name, authorization)
    if not service.model and len(names := list_models(model)) == 1:
        model = dataclasses.replace(model, name=names[0])
        service = replace(service, model=names[0])
    machine = this_machine
    if model.host:
        machine = Provenance(stillframe=this_machine.stillframe, device=model.host)
    label = (model.name or service.model or url.netloc).rpartition("/")[2] or url.netloc
    return ModelConfig(label, model, replace(machine, services={MODEL_TAP: service}))


def parse_variant(text: str) -> Variant:
    """Read KEY=VALUE,KEY=VALUE. A value is JSON where it can be, and `system` names a file."""
    settings: dict[str, Any] = {}
    system = None
    for pair in re.split(r",(?=\s*[\w-]+\s*=)", text):
        key, equals, value = (part.strip() for part in pair.partition("="))
        key = key.lower().replace("-", "_")
        if not (equals and key.isidentifier() and value):
            raise BadInput(f"The variant {text!r} cannot be read. {_VARIANT_HINT}")
        if key == "system":
            system = _read_system_prompt(Path(value).expanduser())
            continue
        parsed = jsontext.try_loads(value)
        settings[key] = value if parsed is None and value != "null" else parsed
        if key in _NUMERIC_SETTINGS and not isinstance(settings[key], int | float | None):
            raise BadInput(f"In the variant {text!r}, {key} must be a number. {_VARIANT_HINT}")
    return Variant(name=text.strip(), system=system, settings=settings)


def _read_system_prompt(path: Path) -> str:
    # The importers are slow to import, and most retests read no file.
    from stillframe._core.evidence.importers.decoded_file import read_text

    if not path.is_file():
        raise BadInput(f"There is no file {path}. Put the system prompt in a file, and name that.")
    return read_text(path).replace("\r\n", "\n").strip("\x1a \t\r\n")
