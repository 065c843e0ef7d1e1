"""Keeps the small model in the user's cache, as a GGUF file."""

from pathlib import Path

from stillframe.agent.errors import AgentError, BadUsage
from stillframe.launchers.cache import make_once
from stillframe.launchers.needs import cached_model, require_model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = ("135M", "360M")
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def small_model(size: str = "135M") -> Path:
    """The path of SmolLM2-Instruct in this size. The first call downloads and converts it."""
    if size not in SIZES:
        raise BadUsage(f"The small model has no size {size!r}. Choose {' or '.join(SIZES)}.")
    require_model(size)
    path = cached_model(size)

    def convert(out: Path) -> None:
        from stillframe.launchers.convert import write_gguf

        write_gguf(_download(f"HuggingFaceTB/{path.stem}"), path.stem, out)

    return make_once(path, convert)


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
