"""Tiny Transformers folders with random weights, written with NumPy alone.

    folder = write_checkpoint(tmp_path / "model")  # a Llama; "llama-wide" has rows of 256

The names and shapes are those that Transformers saves, as recorded in data/families/.
"""

import json
import math
import zlib
from pathlib import Path

import ml_dtypes
import numpy as np
from family_configs import CONFIGS, EMBEDDERS, recorded_shapes
from huggingface_hub import snapshot_download
from safetensors.numpy import save_file

# The tokens that the recorded outputs are for. None of them is padding.
TOKENS = [2 + (i * i * 7 + i * 31) % 254 for i in range(48)]
# The model types whose norms multiply by 1 + weight.
ZERO_CENTRED = ("gemma2", "gemma3", "qwen3_next", "qwen3_5")


def random_tensor(name, shape, model_type):
    """Values that BF16 holds exactly, and large enough for every part of a model to matter."""
    # Only RandomState promises the same numbers in every release of NumPy.
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shape)
    if name.endswith("bias"):
        values *= 0.2
    elif len(shape) > 1:
        values /= np.sqrt(shape[-1])
    elif not name.endswith(("sinks", "A_log")):
        centred = model_type.startswith(ZERO_CENTRED) and "linear_attn" not in name
        values = 0.2 * values + (0 if centred else 1)
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


def random_tensors(case="llama"):
    model_type = CONFIGS[case]["model_type"]
    shapes = sorted(recorded_shapes()[case].items())
    return {name: random_tensor(name, shape, model_type) for name, shape in shapes}


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1))


def write_tokenizer(folder):
    """Byte-level BPE: 256 bytes, four merges, then <s>, </s> and <pad>."""
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    merges = ["t h", "th e", "i n", "a n"]
    tokens = [chr(code) for code in (*plain, *range(256, 324))]
    tokens += [merge.replace(" ", "") for merge in merges]
    special = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": len(tokens) + i, "content": text, "special": True, **flags}
            for i, text in enumerate(special.values())
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}, "merges": merges},
    }
    write_json(folder / "tokenizer.json", tokenizer)
    write_json(folder / "tokenizer_config.json", special)


def write_pooling(folder, mode, *more_modules):
    """The files that Sentence Transformers adds."""
    modules = [("", "Transformer"), ("1_Pooling", "Pooling"), *(("2", m) for m in more_modules)]
    modules = [{"path": p, "type": f"sentence_transformers.models.{kind}"} for p, kind in modules]
    write_json(folder / "modules.json", modules)
    modes = {"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": False}
    write_json(folder / "1_Pooling/config.json", modes | {f"pooling_mode_{mode}": True})


def write_checkpoint(folder, case="llama", *, config=None, tensors=None, shards=1):
    """Writes a case of family_configs.py, and returns the folder.

    `config` adds to its config.json, and `tensors` replaces its F32 tensors.
    """
    folder = Path(folder)
    write_json(folder / "config.json", CONFIGS[case] | (config or {}))
    write_tokenizer(folder)
    if EMBEDDERS.get(case):
        write_pooling(folder, EMBEDDERS[case])
    tensors = random_tensors(case) if tensors is None else tensors
    files = [f"model-{i + 1:05}-of-{shards:05}.safetensors" for i in range(shards)]
    files = files if shards > 1 else ["model.safetensors"]
    places = {name: files[i % shards] for i, name in enumerate(tensors)}
    for file in files:
        part = {
            name: np.ascontiguousarray(tensors[name]) for name in tensors if places[name] == file
        }
        save_file(part, folder / file, metadata={"format": "pt"})
    if shards > 1:
        write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": places})
    return folder


def download(name):
    """The folder of a published model, in the Hub's cache."""
    wanted = ["*.json", "*.txt", "README.md", "model*.safetensors"]
    unwanted = ["onnx/*", "openvino/*"]
    return Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns=unwanted))


def write_zeros(path, tensors):
    """A safetensors file of zeros that take no space. `tensors` has a type and a shape by name."""
    header, end = {}, 0
    for name, (dtype, shape) in tensors.items():
        start, end = end, end + math.prod(shape) * {"F32": 4, "BF16": 2}.get(dtype, 1)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)


def digest(tensor):
    """Of the F32 values and the shape of a GGUF tensor. The last bits of computed ones may vary."""
    values = np.asarray(tensor.data, np.float32)
    if tensor.name.startswith("rope_") or tensor.name.endswith("ssm_a"):
        values = values.astype(ml_dtypes.bfloat16)
    shape = [int(size) for size in tensor.shape if size != 1]
    return zlib.crc32(values.tobytes(), zlib.crc32(f"{tensor.name} {shape}".encode()))


def folded(digests):
    """One digest for each kind of tensor, over all layers."""
    kinds = {}
    for name, value in sorted(digests.items()):
        kind = name.split(".", 2)[2] if name.startswith("blk.") else name
        kinds[kind] = kinds.get(kind, 0) ^ value
    return kinds
