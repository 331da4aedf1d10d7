"""Downloads the real models and writes them as 16-bit GGUF files with the gguf package."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

Config = dict[str, Any]
Weights = dict[str, NDArray[Any]]
Tensors = Iterator[tuple[str, NDArray[Any]]]

FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def gpt2(config: Config, weights: Weights, writer: gguf.GGUFWriter) -> Tensors:
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    for stored_name, values in weights.items():
        name = stored_name.removeprefix("transformer.")
        if name.endswith(".attn.bias"):  # The causal mask, which is no weight.
            continue
        # GPT-2's layers store their matrices with the inputs outermost.
        yield name, values.T if name.startswith("h.") else values


def llama(config: Config, weights: Weights, writer: gguf.GGUFWriter) -> Tensors:
    head_size = config["hidden_size"] // config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(head_size)
    writer.add_vocab_size(config["vocab_size"])
    for name, values in weights.items():
        if re.search(r"\.[qk]_proj\.", name):
            # The checkpoint rotates a head's two halves together; llama.cpp rotates neighbours.
            halves = values.reshape(-1, 2, head_size // 2, values.shape[1])
            yield name, halves.swapaxes(1, 2).reshape(values.shape)
        else:
            yield name, values


def gpt_neox(config: Config, weights: Weights, writer: gguf.GGUFWriter) -> Tensors:
    heads = config["num_attention_heads"]
    head_size = config["hidden_size"] // heads
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_rope_dimension_count(int(config["rotary_pct"] * head_size))
    writer.add_parallel_residual(config["use_parallel_residual"])
    for name, values in weights.items():
        if name.endswith((".attention.bias", ".masked_bias", ".inv_freq")):  # No weights.
            continue
        if ".query_key_value." in name:
            # The checkpoint goes head by head; llama.cpp has all queries, then keys, then values.
            yield name, values.reshape(heads, 3, -1).swapaxes(0, 1).reshape(values.shape)
        else:
            yield name, values


@dataclass(frozen=True)
class Source:
    repository: str
    architecture: gguf.MODEL_ARCH
    describe: Callable[[Config, Weights, gguf.GGUFWriter], Tensors]
    pre_tokenizer: str
    licence: str
    #: A sound conversion stays below this on English prose. A transposed matrix, a wrong
    #: rotation or a wrong vocabulary gives hundreds or more.
    perplexity_limit: float
    #: Whether 256 divides its rows. Otherwise most K and IQ types fall back to others.
    whole_blocks: bool


SOURCES = {
    "gpt2": Source("openai-community/gpt2", gguf.MODEL_ARCH.GPT2, gpt2, "gpt-2", "mit", 50, True),
    "pythia": Source(
        "EleutherAI/pythia-160m", gguf.MODEL_ARCH.GPTNEOX, gpt_neox, "olmo", "apache-2.0", 50, True
    ),
    "distilgpt2": Source(
        "distilbert/distilgpt2", gguf.MODEL_ARCH.GPT2, gpt2, "gpt-2", "apache-2.0", 75, True
    ),
    "smollm2": Source(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        gguf.MODEL_ARCH.LLAMA,
        llama,
        "smollm",
        "apache-2.0",
        35,
        False,
    ),
}


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, pre_tokenizer: str, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    # The embedding may have more rows than there are tokens.
    tokens = [(f"[PAD{number}]", gguf.TokenType.UNUSED) for number in range(size)]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def convert(source: Source, output: Path) -> None:
    """Write the model with its matrices as BF16 where the checkpoint has that, and else as F16."""
    paths = {name: Path(hf_hub_download(source.repository, name)) for name in FILES}
    config = json.loads(paths["config.json"].read_bytes())
    weights = load_file(paths["model.safetensors"])
    layers = config.get("n_layer") or config["num_hidden_layers"]
    is_bf16 = config.get("torch_dtype") == "bfloat16"

    writer = gguf.GGUFWriter(output, gguf.MODEL_ARCH_NAMES[source.architecture])
    writer.add_name(source.repository)
    writer.add_license(source.licence)
    writer.add_file_type(
        gguf.LlamaFileType.MOSTLY_BF16 if is_bf16 else gguf.LlamaFileType.MOSTLY_F16
    )
    writer.add_block_count(layers)
    names = gguf.get_tensor_name_map(source.architecture, layers)
    for source_name, values in source.describe(config, weights, writer):
        name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise ValueError(f"{source.repository}: no GGUF name for the tensor {source_name}")
        if values.ndim == 1 or name == "position_embd.weight":
            writer.add_tensor(name, np.ascontiguousarray(values, np.float32))
        elif is_bf16:
            bits = np.ascontiguousarray(values, ml_dtypes.bfloat16).view(np.uint8)
            writer.add_tensor(name, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)
        else:
            writer.add_tensor(name, np.ascontiguousarray(values, np.float16))
    add_vocabulary(writer, paths["config.json"].parent, source.pre_tokenizer, config["vocab_size"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
