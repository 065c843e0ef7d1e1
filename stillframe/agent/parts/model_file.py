"""Keeps the small model in the user's cache, as a GGUF file."""

import fcntl
from pathlib import Path

from stillframe.agent.errors import AgentError
from stillframe.agent.parts.needs import cached_model, require_model

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def small_model() -> Path:
    """The path of the model. The first call downloads 270 MB and converts it."""
    path = cached_model()
    if path.is_file():
        return path
    require_model()
    from stillframe.agent.parts.convert import write_gguf

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.is_file():
            partial = path.with_suffix(".partial")
            try:
                write_gguf(_download(), path.stem, partial)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    return path


def _download() -> dict[str, Path]:
    from huggingface_hub import hf_hub_download

    try:
        return {name: Path(hf_hub_download(MODEL, name)) for name in _FILES}
    # The hub's client raises the errors of whichever HTTP library its version is built on.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0]
        raise AgentError(
            f"Could not download {MODEL}: {cause}\nCheck the network, or use a model of your own."
        ) from error
