"""The columns of a retest: each a model on a device, with or without a variant."""

import dataclasses
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import NamedTuple
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from stillframe._core.evidence.base import jsontext
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.provenance import Provenance, Service
from stillframe._core.evidence.dialects.models import BY_NAME
from stillframe._core.recorder.provenance import describe, describe_model
from stillframe._core.replay.retest.asking import get
from stillframe._core.replay.retest.endpoint import Endpoint, endpoint
from stillframe._core.replay.retest.variants import Variant

TAP = "MODEL"
"""The name that a retest's provenance has for its model."""


class Recorded(NamedTuple):
    """The model that answered a step when it was recorded."""

    url: str | None
    """None where the run is not the user's own recording: a stranger's address is never asked."""
    dialect: str
    asked_for: str | None
    answered_as: str | None
    file: str | None
    sha256: str | None


class Column(Struct, frozen=True):
    label: str
    endpoint: Endpoint
    provenance: Provenance
    variant: Variant = Variant()
    only: Recorded | None = None
    """Set where the user did not name it, and it is asked for the noise floor alone."""

    @property
    def service(self) -> Service:
        return self.provenance.services[TAP]

    @property
    def identity(self) -> str:
        """Changes with anything known that could change its answers."""
        known = self.label, str(self.endpoint), self.endpoint.name, self.variant, self.only
        weights = self.service.model_file, self.service.model_sha256, self.service.context
        return sha256(jsontext.dumps([known, weights]).encode()).hexdigest()

    def is_the(self, recorded: Recorded) -> bool:
        """Whether this is the recorded model, asked as it was then. A port alone proves nothing."""
        service = self.service
        if self.variant.name or self.only:
            return self.only == recorded
        if recorded.sha256 or service.model_sha256:
            return recorded.sha256 == service.model_sha256
        if not recorded.url or urlsplit(recorded.url).netloc != urlsplit(self.endpoint.url).netloc:
            return False
        if recorded.file or service.model_file:
            return recorded.file == service.model_file
        return bool(service.model) and service.model in (recorded.asked_for, recorded.answered_as)


def columns(endpoints: Sequence[Endpoint], variants: Sequence[Variant] = ()) -> list[Column]:
    """Each model as it is, and then with each variant."""
    here = describe(())
    plain = [_column(each, here) for each in endpoints]
    labels = list(_told_apart(plain))
    return [
        replace(column, label=f"{label} {variant.name}".strip(), variant=variant)
        for column, label in zip(plain, labels, strict=True)
        for variant in (Variant(), *{variant.name: variant for variant in variants}.values())
    ]


def still_there(recorded: Recorded) -> Column | None:
    """The recorded model, if its server says that it has it. A paid API is never asked unbidden."""
    if not recorded.url or recorded.dialect not in BY_NAME:
        return None
    try:
        found = endpoint(recorded.url, dialect=recorded.dialect)
    except BadInput:
        return None
    if found.host and found.url.startswith("https"):
        return None
    column = _column(dataclasses.replace(found, name=recorded.asked_for), describe(()))
    names = {recorded.asked_for, recorded.answered_as}
    if recorded.sha256 or recorded.file:
        is_same = column.is_the(recorded)
    else:
        is_same = not column.service.model_file and not names.isdisjoint(_listed(found))
    return replace(column, only=recorded) if is_same else None


def _column(found: Endpoint, here: Provenance) -> Column:
    url = urlsplit(found.url)
    service = describe_model(
        found.url, url.path, found.name, found.headers.get("Authorization", "")
    )
    if not service.model and len(names := _listed(found)) == 1:
        found, service = dataclasses.replace(found, name=names[0]), replace(service, model=names[0])
    made = Provenance(stillframe=here.stillframe, device=found.host) if found.host else here
    label = (found.name or service.model or url.netloc).rpartition("/")[2] or url.netloc
    return Column(label, found, replace(made, services={TAP: service}))


def _listed(found: Endpoint) -> list[str]:
    base = found.url.partition("?")[0].removesuffix(BY_NAME[found.dialect].path)
    match get(found, f"{base}/models" if urlsplit(base).path else f"{base}/v1/models"):
        case {"data": list(models)}:
            return [
                str(model["id"]) for model in models if isinstance(model, dict) and "id" in model
            ]
    return []


def _told_apart(plain: list[Column]) -> Iterator[str]:
    labels = [column.label for column in plain]
    for number, label in enumerate(labels, 1):
        yield f"{label} ({number})" if labels.count(label) > 1 else label
