"""Keeps the small model in the user's cache, as a GGUF file."""

from pathlib import Path

from stillframe.agent.errors import AgentError, BadUsage
from stillframe.launchers.cache import create_once
from stillframe.launchers.requirements import (
    DEFAULT_SIZE,
    MODEL_SIZES,
    model_cache_path,
    require_small_model,
)

DEFAULT_MODEL = f"HuggingFaceTB/SmolLM2-{DEFAULT_SIZE}-Instruct"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def ensure_small_model(size: str = DEFAULT_SIZE) -> Path:
    """The path of SmolLM2-Instruct in this size. The first call downloads and converts it."""
    if size not in MODEL_SIZES:
        raise BadUsage(
            f"The small model has no size {size!r}. Choose from {', '.join(MODEL_SIZES)}."
        )
    require_small_model(size)
    path = model_cache_path(size)

    def convert(out: Path) -> None:
        # This and the hub's client come with the `live` extra, which may not be installed.
        from stillframe.launchers.gguf_writer import write_gguf

        write_gguf(_download(f"HuggingFaceTB/{path.stem}"), path.stem, out)

    return create_once(path, convert)


def _download(model: str) -> dict[str, Path]:
    from huggingface_hub import hf_hub_download

    try:
        return {name: Path(hf_hub_download(model, name)) for name in _FILES}
    # The hub's client raises the errors of whichever HTTP library its version is built on.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise AgentError(
            f"Could not download {model}: {cause}\nCheck the network, or use a model of your own."
        ) from error
