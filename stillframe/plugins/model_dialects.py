"""Types for adding a model API, in the entry point group `stillframe.model_dialects`."""

from stillframe._core.evidence.dialects.models.base.dialect import (
    FetchJson,
    ModelDialect,
    ModelFeatures,
)
from stillframe._core.evidence.dialects.models.base.response import ResponseBuilder

__all__ = [
    "FetchJson",
    "ModelDialect",
    "ModelFeatures",
    "ResponseBuilder",
]
