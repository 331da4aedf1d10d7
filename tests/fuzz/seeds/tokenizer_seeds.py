"""Writes a small folder of each kind of tokenizer, and one with a card, for tokenizer.cpp."""

import json
import struct
import sys
from pathlib import Path

BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
WORDS = ["<unk>", "<s>", "</s>", "a", "b", "▁", "ab", "▁ab"]
BPE = {"vocab": {word: i for i, word in enumerate(WORDS)}, "merges": ["a b", ["▁", "ab"]]}
METASPACE = {"type": "Metaspace", "replacement": "▁", "split": False}
BERT = ["[UNK]", "[CLS]", "[SEP]", "a", "##b"]
CARD = """---
model_name: Phi-3-8x7B-A1B-chat-v0.1
license: &open [mit, "other"]
tags: *open
base_model:
- acme/mill
datasets: https://huggingface.co/datasets/acme/grain
---
"""


def field(number, value):
    """A protobuf field of a small number, or of fewer than 128 bytes."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value)]) + value


def pieces(words):
    return b"".join(
        field(1, field(1, word.encode()) + b"\x15" + struct.pack("<f", -i) + field(3, 1 + (i == 0)))
        for i, word in enumerate(words)
    )


FOLDERS = {
    "card": {"README.md": CARD, "generation_config.json": {"top_k": 5, "temperature": 0.5}},
    "bytes": {
        "tokenizer.json": {
            "added_tokens": [{"id": 9, "content": "<|end|>", "special": True}],
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "ByteLevel"}]},
            "post_processor": {
                "type": "TemplateProcessing",
                "single": [{"SpecialToken": {"id": "s"}}, {"seq": "A"}, {"ids": [2]}],
                "special_tokens": {"s": {"ids": [1]}},
            },
            "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": ["a b"], "ignore_merges": True},
        },
        "tokenizer_config.json": {"eos_token": "<|end|>", "chat_template": "{{ a }}"},
        "generation_config.json": {"eos_token_id": [9, 3, 4], "suppress_tokens": [5]},
    },
    "characters": {
        "config.json": {"vocab_size": 270},
        "tokenizer.json": {
            "pre_tokenizer": METASPACE,
            "model": BPE
            | {"vocab": {w: i for i, w in enumerate(WORDS + BYTES)}, "byte_fallback": True},
        },
    },
    "unigram": {
        "tokenizer.json": {
            "normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAAAGE="},
            "pre_tokenizer": METASPACE,
            "model": {"vocab": [[word, -1.5] for word in WORDS], "unk_id": 0},
        }
    },
    "sentencepiece": {
        "tokenizer.model": pieces(WORDS) + field(2, field(3, 1)) + field(3, field(3, 1))
    },
    "renumbered": {
        "config.json": {"model_type": "xlm-roberta"},
        "sentencepiece.bpe.model": pieces(WORDS),
    },
    "gpt2": {
        "config.json": {"model_type": "gpt2", "eos_token_id": 2},
        "vocab.json": BPE["vocab"],
        "merges.txt": "#version: 0.2\na b\n",
    },
    "tiktoken": {
        "config.json": {"model_type": "kimi_k2"},
        "tiktoken.model": "YQ== 0\nYg== 1\nYWI= 2\nYWJh 3\n",
    },
    "bert": {"vocab.txt": "\n".join(BERT), "added_tokens.json": {"Word": 6, "b": 7}},
}

for name, files in FOLDERS.items():
    with (Path(sys.argv[1]) / name).open("wb") as seed:
        for file, content in files.items():
            text = json.dumps(content) if isinstance(content, dict) else content
            seed.write(
                f"\n=== {file}\n".encode() + (text.encode() if isinstance(text, str) else text)
            )
