"""Model APIs, one module each. To add one, add a file here that defines a `ModelDialect`."""

from stillframe._core.evidence.dialects.models.base.dialect import ModelDialect as Model  # fmt: skip  # isort: skip  # noqa: E501  # FORWARD
from stillframe._core.evidence.dialects.models.base.read import read_prompt as asked  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.dialects.models.base.read import read_response as response  # fmt: skip  # isort: skip  # noqa: E501  # FORWARD

__all__ = ["Model", "asked", "response"]  # fmt: skip  # isort: skip  # FORWARD
