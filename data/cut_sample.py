#!/usr/bin/env python3
"""Cut data/sample.gguf out of the GPT-2 that `scripts/bench models` converts.

The result is a whole GPT-2 model of smaller dimensions. Each tensor is a corner of the real one,
so the weights have their real statistics, though the model's predictions mean nothing.
"""

import argparse
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

LAYERS = 2
WIDTH = 256
HEADS = 4
CONTEXT = 128
BYTE_TOKENS = 256
TOKENS = 2048
#: The new length for each length in the real model.
LENGTHS = {768: WIDTH, 3072: 4 * WIDTH, 1024: CONTEXT, 50257: TOKENS}


def corner(name: str, values: NDArray[Any]) -> NDArray[Any]:
    if "attn_qkv" in name:
        return np.concatenate([corner("", part) for part in np.split(values, 3)])
    return np.ascontiguousarray(values[tuple(slice(LENGTHS[length]) for length in values.shape)])


def cut(source: Path, output: Path) -> None:
    reader = gguf.GGUFReader(source)

    def value(key: str) -> Any:
        return reader.fields[key].contents()

    writer = gguf.GGUFWriter(output, "gpt2")
    writer.add_name("A corner of GPT-2")
    writer.add_author("OpenAI")
    writer.add_license("mit")
    writer.add_source_url("https://huggingface.co/openai-community/gpt2")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(LAYERS)
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(4 * WIDTH)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_eps(value("gpt2.attention.layer_norm_epsilon"))

    # After the bytes, each token is the result of one merge. The last marks the end of a text.
    tokens, types = value("tokenizer.ggml.tokens"), value("tokenizer.ggml.token_type")
    last = TOKENS - 1
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list([*tokens[:last], tokens[-1]])
    writer.add_token_types([*types[:last], types[-1]])
    writer.add_token_merges(value("tokenizer.ggml.merges")[: last - BYTE_TOKENS])
    writer.add_bos_token_id(last)
    writer.add_eos_token_id(last)

    for tensor in reader.tensors:
        if not tensor.name.startswith("blk.") or int(tensor.name.split(".")[1]) < LAYERS:
            writer.add_tensor(tensor.name, corner(tensor.name, tensor.data))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="models/gpt2.gguf in the benchmark's cache")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    cut(arguments.source, arguments.output)
