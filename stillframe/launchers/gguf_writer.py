"""Converts SmolLM2's checkpoint to GGUF. Needs the `live` extra."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from gguf import MODEL_ARCH, GGUFWriter, LlamaFileType, TokenType, get_tensor_name_map
from numpy.typing import NDArray

_HYPERPARAMETERS = {
    "num_hidden_layers": GGUFWriter.add_block_count,
    "max_position_embeddings": GGUFWriter.add_context_length,
    "hidden_size": GGUFWriter.add_embedding_length,
    "intermediate_size": GGUFWriter.add_feed_forward_length,
    "num_attention_heads": GGUFWriter.add_head_count,
    "num_key_value_heads": GGUFWriter.add_head_count_kv,
    "rope_theta": GGUFWriter.add_rope_freq_base,
    "rms_norm_eps": GGUFWriter.add_layer_norm_rms_eps,
    "bos_token_id": GGUFWriter.add_bos_token_id,
    "eos_token_id": GGUFWriter.add_eos_token_id,
}


def write_gguf(files: dict[str, Path], name: str, out: Path) -> None:
    """Write the checkpoint whose `files` are given by name, with its matrices in float16."""
    config, tokenizer, tokenizer_config = (
        json.loads(files[f"{stem}.json"].read_bytes())
        for stem in ("config", "tokenizer", "tokenizer_config")
    )
    head_size = config["hidden_size"] // config["num_attention_heads"]
    gguf_names = get_tensor_name_map(MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with closing(GGUFWriter(out, "llama")) as writer:
        writer.add_name(name)
        writer.add_file_type(LlamaFileType.MOSTLY_F16)
        writer.add_rope_dimension_count(head_size)
        writer.add_chat_template(tokenizer_config["chat_template"])
        for key, add in _HYPERPARAMETERS.items():
            add(writer, config[key])
        _add_vocabulary(writer, tokenizer)
        for key, tensor in _read_tensors(files["model.safetensors"]):
            layer = key.removesuffix(".weight")
            if layer.endswith(("q_proj", "k_proj")):
                tensor = tensor[_rotary_order(len(tensor), head_size)]
            precision = np.float16 if tensor.ndim > 1 else np.float32
            writer.add_tensor(f"{gguf_names[layer]}.weight", tensor.astype(precision))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def _add_vocabulary(writer: GGUFWriter, tokenizer: dict[str, Any]) -> None:
    tokens_by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    token_types = [TokenType.NORMAL] * len(tokens_by_id)
    for added in tokenizer["added_tokens"]:
        token_types[added["id"]] = TokenType.CONTROL
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list([tokens_by_id[number] for number in range(len(tokens_by_id))])
    writer.add_token_types(token_types)
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])


def _read_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        header.pop("__metadata__", None)
        data_start = file.tell()
        for key, layout in header.items():
            start, end = layout["data_offsets"]
            file.seek(data_start + start)
            # NumPy has no bfloat16, which is the upper half of a float32.
            upper_halves = np.frombuffer(file.read(end - start), "<u2").reshape(layout["shape"])
            yield key, np.left_shift(upper_halves, 16, dtype=np.uint32).view(np.float32)


def _rotary_order(rows: int, head_size: int) -> list[int]:
    """The checkpoint merges a head's row i with row i + half. llama.cpp wants them side by side."""
    half = head_size // 2
    return [
        head + row + side
        for head in range(0, rows, head_size)
        for row in range(half)
        for side in (0, half)
    ]
