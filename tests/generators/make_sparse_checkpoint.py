#!/usr/bin/env python3
"""Write a Transformers folder of DeepSeek V3's shape, in FP8 with block scales.

It has about 92,000 tensors in 690 GB of safetensors files, and a made-up tokenizer of the right
size. The files are sparse: every value reads as zero, and the folder takes about 30 MB of disk.
Copy it only with a tool that keeps holes.
"""

import argparse
import json
import math
import string
import struct
from collections.abc import Iterator
from itertools import count, islice, product
from pathlib import Path
from typing import Any, NamedTuple

BLOCK = 128
SHARD_BYTES = 4_300_000_000
WIDTHS = {"F8_E4M3": 1, "BF16": 2, "F32": 4}
ORDINARY_TOKENS = 128_000

CONFIG: dict[str, Any] = {
    "architectures": ["DeepseekV3ForCausalLM"],
    "model_type": "deepseek_v3",
    "torch_dtype": "bfloat16",
    "vocab_size": 129_280,
    "bos_token_id": ORDINARY_TOKENS,
    "eos_token_id": ORDINARY_TOKENS + 1,
    "tie_word_embeddings": False,
    "num_hidden_layers": 61,
    "num_nextn_predict_layers": 1,
    "hidden_size": 7168,
    "hidden_act": "silu",
    "rms_norm_eps": 1e-6,
    "num_attention_heads": 128,
    "num_key_value_heads": 128,
    "q_lora_rank": 1536,
    "kv_lora_rank": 512,
    "qk_nope_head_dim": 128,
    "qk_rope_head_dim": 64,
    "v_head_dim": 128,
    "max_position_embeddings": 163_840,
    "rope_theta": 10_000,
    "rope_scaling": {
        "type": "yarn",
        "factor": 40,
        "original_max_position_embeddings": 4096,
        "beta_fast": 32,
        "beta_slow": 1,
        "mscale": 1.0,
        "mscale_all_dim": 1.0,
    },
    "first_k_dense_replace": 3,
    "intermediate_size": 18_432,
    "moe_intermediate_size": 2048,
    "n_routed_experts": 256,
    "n_shared_experts": 1,
    "num_experts_per_tok": 8,
    "n_group": 8,
    "topk_group": 4,
    "topk_method": "noaux_tc",
    "scoring_func": "sigmoid",
    "norm_topk_prob": True,
    "routed_scaling_factor": 2.5,
    "quantization_config": {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "activation_scheme": "dynamic",
        "weight_block_size": [BLOCK, BLOCK],
    },
}
HIDDEN = CONFIG["hidden_size"]


class Tensor(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return WIDTHS[self.dtype] * math.prod(self.shape)


def plain(name: str, *shape: int) -> Tensor:
    return Tensor(f"{name}.weight", "BF16", shape)


def scaled(name: str, rows: int, columns: int) -> Iterator[Tensor]:
    yield Tensor(f"{name}.weight", "F8_E4M3", (rows, columns))
    blocks = math.ceil(rows / BLOCK), math.ceil(columns / BLOCK)
    yield Tensor(f"{name}.weight_scale_inv", "F32", blocks)


def feed_forward(name: str, width: int) -> Iterator[Tensor]:
    yield from scaled(f"{name}.gate_proj", width, HIDDEN)
    yield from scaled(f"{name}.up_proj", width, HIDDEN)
    yield from scaled(f"{name}.down_proj", HIDDEN, width)


def attention(name: str) -> Iterator[Tensor]:
    heads, q_rank, kv_rank = (
        CONFIG[key] for key in ("num_attention_heads", "q_lora_rank", "kv_lora_rank")
    )
    fixed, rotated, value = (CONFIG[f"{key}_head_dim"] for key in ("qk_nope", "qk_rope", "v"))
    yield from scaled(f"{name}.q_a_proj", q_rank, HIDDEN)
    yield plain(f"{name}.q_a_layernorm", q_rank)
    yield from scaled(f"{name}.q_b_proj", heads * (fixed + rotated), q_rank)
    yield from scaled(f"{name}.kv_a_proj_with_mqa", kv_rank + rotated, HIDDEN)
    yield plain(f"{name}.kv_a_layernorm", kv_rank)
    yield from scaled(f"{name}.kv_b_proj", heads * (fixed + value), kv_rank)
    yield from scaled(f"{name}.o_proj", HIDDEN, heads * value)


def layer(number: int) -> Iterator[Tensor]:
    name = f"model.layers.{number}"
    yield plain(f"{name}.input_layernorm", HIDDEN)
    yield from attention(f"{name}.self_attn")
    yield plain(f"{name}.post_attention_layernorm", HIDDEN)
    if number < CONFIG["first_k_dense_replace"]:
        yield from feed_forward(f"{name}.mlp", CONFIG["intermediate_size"])
        return
    experts, width = CONFIG["n_routed_experts"], CONFIG["moe_intermediate_size"]
    yield plain(f"{name}.mlp.gate", experts, HIDDEN)
    yield Tensor(f"{name}.mlp.gate.e_score_correction_bias", "F32", (experts,))
    yield from feed_forward(f"{name}.mlp.shared_experts", width)
    for expert in range(experts):
        yield from feed_forward(f"{name}.mlp.experts.{expert}", width)


def model(layers: int) -> Iterator[Tensor]:
    vocabulary = CONFIG["vocab_size"]
    yield plain("model.embed_tokens", vocabulary, HIDDEN)
    for number in range(layers + 1):
        yield from layer(number)
    # The last of those is the layer that predicts a further token.
    last = f"model.layers.{layers}"
    for name in (f"{last}.enorm", f"{last}.hnorm", f"{last}.shared_head.norm", "model.norm"):
        yield plain(name, HIDDEN)
    yield plain(f"{last}.eh_proj", HIDDEN, 2 * HIDDEN)
    for name in (f"{last}.embed_tokens", f"{last}.shared_head.head", "lm_head"):
        yield plain(name, vocabulary, HIDDEN)


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content, indent=2, ensure_ascii=False), encoding="utf-8")


def write_weights(folder: Path, layers: int) -> None:
    headers: list[dict[str, Any]] = [{}]
    sizes = [0]
    for tensor in model(layers):
        if sizes[-1] + tensor.size > SHARD_BYTES:
            headers.append({})
            sizes.append(0)
        span = [sizes[-1], sizes[-1] + tensor.size]
        entry = {"dtype": tensor.dtype, "shape": tensor.shape, "data_offsets": span}
        headers[-1][tensor.name] = entry
        sizes[-1] = span[1]

    places: dict[str, str] = {}
    for number, (header, size) in enumerate(zip(headers, sizes, strict=True), 1):
        name = f"model-{number:05}-of-{len(headers):06}.safetensors"
        places |= dict.fromkeys(header, name)
        text = json.dumps({"__metadata__": {"format": "pt"}, **header}).encode()
        text += b" " * (-len(text) % 8)
        with (folder / name).open("wb") as file:
            file.write(struct.pack("<Q", len(text)) + text)
            file.truncate(file.tell() + size)
    index = {"metadata": {"total_size": sum(sizes)}, "weight_map": places}
    write_json(folder / "model.safetensors.index.json", index)


def write_tokenizer(folder: Path) -> None:
    """Byte-level BPE, in which each merge adds a letter to a word."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    single = [chr(code) for code in (*printable, *range(256, 324))]
    spellings = (word for n in count(2) for word in product(string.ascii_lowercase, repeat=n))
    words = list(map("".join, islice(spellings, ORDINARY_TOKENS - len(single))))
    special = {"bos_token": "<s>", "eos_token": "</s>"}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": text, "special": True, **flags}
            for number, text in enumerate(special.values(), ORDINARY_TOKENS)
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": {token: number for number, token in enumerate(single + words)},
            "merges": [f"{word[:-1]} {word[-1]}" for word in words],
        },
    }
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(folder / "tokenizer_config.json", special)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    parser.add_argument("--layers", type=int, default=CONFIG["num_hidden_layers"], metavar="N")
    options = parser.parse_args()
    options.folder.mkdir(parents=True)
    write_json(options.folder / "config.json", CONFIG | {"num_hidden_layers": options.layers})
    write_weights(options.folder, options.layers)
    write_tokenizer(options.folder)


if __name__ == "__main__":
    main()
