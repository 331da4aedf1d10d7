#!/usr/bin/env python3
"""Small inputs that quantmill 0.1.0 gets wrong, most of them made after public bug reports.

    reported_cases.py PATH/TO/quantmill

Each case builds its input in a folder, runs the program, and says whether that behaved right. It
stands for a whole kind of fault. Only NumPy is needed.
"""

import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CASES = []


def case(function):
    CASES.append(function)
    return function


# ---- Small writers. A tensor is an array, or (type, shape, bytes); row length last.


def noise(*shape, dtype=np.float16, seed=0):
    return (np.random.default_rng(seed).standard_normal(shape) * 0.02).astype(dtype)


def importance(*shape, seed=0):
    return (np.random.default_rng(seed).random(shape) ** 4 + 0.01).astype(np.float32)


def bf16(values):
    bits = values.astype(np.float32).view(np.uint32)
    return "BF16", values.shape, ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype("<u2").tobytes()


def parts(tensor):
    if isinstance(tensor, tuple):
        return tensor
    return {"float16": "F16", "float32": "F32"}[tensor.dtype.name], tensor.shape, tensor.tobytes()


def write_gguf(path, keys, tensors):
    def text(value):
        return struct.pack("<Q", len(value.encode())) + value.encode()

    head, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys)), b""
    for key, value in keys.items():
        head += text(key)
        head += (
            struct.pack("<I", 8) + text(value)
            if isinstance(value, str)
            else struct.pack("<II", 4, value)
        )
    for name, tensor in tensors.items():
        kind, shape, raw = parts(tensor)
        number = {"F32": 0, "F16": 1, "BF16": 30}.get(kind, kind)
        head += text(name) + struct.pack(
            f"<I{len(shape)}QIQ", len(shape), *shape[::-1], number, len(data)
        )
        data += raw + bytes(-len(raw) % 32)
    path.write_bytes(head + bytes(-len(head) % 32) + data)
    return path


def write_safetensors(path, tensors, tail=b""):
    head, data = {}, b""
    for name, tensor in tensors.items():
        kind, shape, raw = parts(tensor)
        head[name] = {
            "dtype": kind,
            "shape": shape,
            "data_offsets": [len(data), len(data) + len(raw)],
        }
        data += raw
    text = json.dumps(head).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data + tail)
    return path


USUAL_TAIL = struct.pack("<ii", 16, 1) + b"x"


def write_imatrix(path, entries, tail=USUAL_TAIL):
    """The legacy format. Its usual tail is a count of chunks and the dataset's name."""
    data = struct.pack("<i", len(entries))
    for name, values in entries.items():
        data += (
            struct.pack("<i", len(name))
            + name.encode()
            + struct.pack("<ii", 16, values.size)
            + values.tobytes()
        )
    path.write_bytes(data + tail)
    return path


# ---- Running the product.


def run(product, *words, **options):
    return subprocess.run(
        [str(word) for word in (product, *words)],
        capture_output=True,
        text=True,
        errors="replace",
        stdin=subprocess.DEVNULL,
        timeout=120,
        **options,
    )


def quantize(product, source, preset, *flags):
    """Writes out.gguf beside the source. Gives the plan's tensors by name, or None if it is
    refused."""
    result = run(
        product, "quantize", "--json", *flags, source, source.with_name("out.gguf"), preset
    )
    return (
        None if result.returncode else {t["name"]: t for t in json.loads(result.stdout)["tensors"]}
    )


def decoded(product, model, name):
    run(
        product, "export", "--force", "--tensor", name, model, model.with_suffix(".npy"), check=True
    )
    return np.load(model.with_suffix(".npy"))


def relative_error(wanted, got):
    return float(
        np.linalg.norm(wanted.astype(np.float64) - got) / np.linalg.norm(wanted.astype(np.float64))
    )


LLAMA = {"general.architecture": "llama"}
PLAIN_FLOATS = ("F32", "F16")

# ---- The cases.


@case
def adapter_by_rule(product, folder):
    """A rule that names a LoRA adapter's factors converts them (--force may be needed)."""
    source = write_gguf(
        folder / "lora.gguf",
        {**LLAMA, "general.type": "adapter", "adapter.type": "lora"},
        {
            "blk.0.attn_q.weight.lora_a": noise(32, 256),
            "blk.0.attn_q.weight.lora_b": noise(256, 32),
        },
    )
    plan = quantize(product, source, "Q8_0", "--force", "--tensor-type", "lora_=Q8_0")
    return plan is not None and all(tensor["type"] == "Q8_0" for tensor in plan.values())


@case
def bf16_parameters(product, folder):
    """From safetensors, a BF16 parameter of two or more dimensions that is no layer's weight is
    written as F32 or F16 with its shape. ComfyUI-GGUF hands such tensors to PyTorch undecoded."""
    bare = {
        "x_pad_token": (1, 256),
        "connector.learnable_registers": (16, 256),
        "blocks.0.modulation": (1, 6, 256),
    }
    tensors = {
        name: bf16(noise(*shape))
        for name, shape in {**bare, "blocks.0.attn.q.weight": (16, 256)}.items()
    }
    plan = quantize(
        product, write_safetensors(folder / "m.safetensors", tensors), "Q8_0", "--arch", "lumina2"
    )
    return plan is not None and all(
        plan[name]["type"] in PLAIN_FLOATS and tuple(plan[name]["shape"]) == shape
        for name, shape in bare.items()
    )


@case
def small_lookup_table(product, folder):
    """A diffusion model's three-row embedding stays F32 or F16 while its matrices are quantized."""
    source = write_safetensors(
        folder / "m.safetensors",
        {
            "cond_type_embedding.weight": noise(3, 2048),
            "double_blocks.0.img_attn.qkv.weight": noise(96, 256),
        },
    )
    plan = quantize(product, source, "Q4_K_M", "--arch", "hyvid")
    return (
        plan is not None
        and plan["cond_type_embedding.weight"]["type"] in PLAIN_FLOATS
        and plan["double_blocks.0.img_attn.qkv.weight"]["type"] not in PLAIN_FLOATS
    )


@case
def image_model_with_token_table(product, folder):
    """An image model built on a language backbone is quantized under its own names, with --force at
    most."""
    names = [
        "model.language_model.embed_tokens.weight",
        "model.language_model.layers.0.mlp.up_proj.weight",
        "model.x_embedder.proj1.weight",
        "model.final_layer2.linear.weight",
    ]
    source = write_safetensors(folder / "m.safetensors", {name: noise(16, 256) for name in names})
    plan = quantize(product, source, "Q8_0", "--force", "--arch", "hidream_o1")
    return plan is not None and set(plan) == set(names) and plan[names[1]]["type"] == "Q8_0"


@case
def bytes_after_last_tensor(product, folder):
    """A safetensors file whose tensors are whole but which has spare bytes at its end is converted,
    with --force at most."""
    source = write_safetensors(
        folder / "m.safetensors", {"a.weight": noise(8, 256)}, tail=bytes(24)
    )
    return quantize(product, source, "Q8_0", "--force", "--arch", "flux") is not None


@case
def imatrix_without_dataset(product, folder):
    """A legacy imatrix that ends after its count of chunks, as stable-diffusion.cpp writes it, is
    used. llama-quantize b9222 takes it."""
    name = "model.diffusion_model.blocks.0.attn.q.weight"
    imatrix = write_imatrix(
        folder / "imatrix.dat", {name: importance(256)}, tail=struct.pack("<i", 16)
    )
    source = write_safetensors(folder / "m.safetensors", {name: noise(16, 256)})
    plan = quantize(product, source, "Q4_K_M", "--arch", "wan", "--imatrix", imatrix)
    return plan is not None and bool(plan[name]["importance"])


@case
def imatrix_fused_or_not(product, folder):
    """Gate, up and fused gate-up see one input, so an entry for any of them serves the others, and
    the experts keep the preset's type."""

    def name(role):
        return f"blk.0.ffn_{role}_exps.weight"

    for in_model, in_imatrix in (
        (["gate_up"], ["gate", "up"]),
        (["gate", "up"], ["gate_up"]),
        (["gate", "up"], ["up"]),
    ):
        source = write_gguf(
            folder / "m.gguf",
            {"general.architecture": "qwen35moe"},
            {name(role): noise(4, 8, 256) for role in [*in_model, "down"]},
        )
        imatrix = write_imatrix(
            folder / "imatrix.dat",
            {name(role): importance(4, 256) for role in [*in_imatrix, "down"]},
        )
        plan = quantize(product, source, "IQ2_XXS", "--imatrix", imatrix)
        if plan is None or not all(
            plan[name(role)]["importance"] and plan[name(role)]["type"] == "IQ2_XXS"
            for role in in_model
        ):
            return False
    return True


@case
def imatrix_per_head_or_not(product, folder):
    """An entry with a row for each head does not stop a model that stores the heads as one matrix,
    nor the reverse. It is pooled, repeated or skipped, and the other entries are used."""
    for shape, entry in (((64, 512), importance(4, 512)), ((4, 16, 512), importance(512))):
        source = write_gguf(
            folder / "m.gguf",
            {"general.architecture": "deepseek2"},
            {"blk.0.attn_v_b.weight": noise(*shape), "blk.0.attn_q_a.weight": noise(8, 256)},
        )
        imatrix = write_imatrix(
            folder / "imatrix.dat",
            {"blk.0.attn_v_b.weight": entry, "blk.0.attn_q_a.weight": importance(256)},
        )
        plan = quantize(product, source, "Q4_K_M", "--imatrix", imatrix)
        if plan is None or not plan["blk.0.attn_q_a.weight"]["importance"]:
            return False
    return True


@case
def two_imatrix_flags(product, folder):
    """Given two imatrix files, the run uses both, or refuses, or warns by name of the one that it
    drops."""
    names = ["blk.0.attn_q.weight", "blk.1.attn_q.weight"]
    source = write_gguf(folder / "m.gguf", LLAMA, {name: noise(8, 256) for name in names})
    first, second = (
        write_imatrix(folder / file, {name: importance(256, seed=seed) for name in names})
        for seed, file in enumerate(("first.dat", "second.dat"))
    )
    both = run(
        product,
        "quantize",
        "--imatrix",
        first,
        "--imatrix",
        second,
        source,
        folder / "both.gguf",
        "Q4_K_M",
    )
    if both.returncode == 1 or "first.dat" in both.stderr:
        return True
    run(
        product, "quantize", "--imatrix", second, source, folder / "last.gguf", "Q4_K_M", check=True
    )
    return not np.array_equal(
        *(decoded(product, folder / file, names[0]) for file in ("both.gguf", "last.gguf"))
    )


@case
def prune_per_layer_embeddings(product, folder):
    """Pruning a model with per-layer embeddings cuts the dropped layers' slices out of
    per_layer_token_embd and per_layer_model_proj, or is refused. llama.cpp cannot load them
    uncut."""
    table, projection = noise(32, 4 * 64, seed=1), noise(4 * 64, 256, seed=2)
    keys = {
        "general.architecture": "gemma4",
        "gemma4.block_count": 4,
        "gemma4.embedding_length_per_layer_input": 64,
    }
    source = write_gguf(
        folder / "m.gguf",
        keys,
        {
            "per_layer_token_embd.weight": table,
            "per_layer_model_proj.weight": projection,
            **{f"blk.{layer}.inp_gate.weight": noise(64, 256) for layer in range(4)},
        },
    )
    if quantize(product, source, "F16", "--prune-layers", "1,2") is None:
        return True
    kept = np.r_[0:64, 192:256]
    return np.array_equal(
        decoded(product, folder / "out.gguf", "per_layer_token_embd.weight"), table[:, kept]
    ) and np.array_equal(
        decoded(product, folder / "out.gguf", "per_layer_model_proj.weight"), projection[kept]
    )


@case
def rounded_four_bit_grid(product, folder):
    """Weights on a 4-bit grid that were saved as BF16 come back from Q4_0 within 0.5%, also in
    blocks that do not reach the grid's outer levels. BF16 itself moves them by 0.17%."""
    values = noise(64, 256, dtype=np.float32)
    step = np.abs(values).max(axis=1, keepdims=True) / 7
    grid = np.round(values / step) * step
    source = write_gguf(folder / "m.gguf", LLAMA, {"blk.0.attn_q.weight": bf16(grid)})
    return (
        quantize(product, source, "Q4_0") is not None
        and relative_error(grid, decoded(product, folder / "out.gguf", "blk.0.attn_q.weight"))
        < 0.005
    )


@case
def forks_q2_0(product, folder):
    """A file whose type 42 has blocks of 128 values in 34 bytes is refused with a message that
    points to the fork or its block size, not only to overlapping tensors."""
    source = write_gguf(
        folder / "m.gguf",
        {"general.architecture": "qwen3"},
        {
            "output.weight": (42, (64, 256), bytes(64 * 2 * 34)),
            "output_norm.weight": noise(256, dtype=np.float32),
        },
    )
    result = run(product, "info", source.name, cwd=folder)
    return result.returncode == 1 and any(
        word in result.stderr.lower() for word in ("fork", "prism", " 128")
    )


@case
def inspect_safetensors(product, folder):
    """info, verify and hash read a safetensors file, and diff compares it with its quantized
    form."""
    source = write_safetensors(folder / "m.safetensors", {"a.weight": noise(8, 256)})
    quantize(product, source, "Q8_0", "--arch", "flux")
    commands = (
        ["info", source],
        ["verify", source],
        ["hash", source],
        ["diff", source, folder / "out.gguf"],
    )
    return all(run(product, *words).returncode == 0 for words in commands)


@case
def lossy_copy_spares_the_original(product, folder):
    """A float file made from a quant does not replace the float original without --force."""
    source = write_gguf(folder / "m-F16.gguf", LLAMA, {"blk.0.attn_q.weight": noise(8, 256)})
    original = source.read_bytes()
    run(product, "quantize", source, f"{folder}/", "Q4_K_M", check=True)
    run(product, "quantize", folder / "m-Q4_K_M.gguf", f"{folder}/", "F16")
    return source.read_bytes() == original


@case
def gap_in_safetensors_shards(product, folder):
    """Shards that count from 0 and have no index are refused when one in the middle is missing."""
    (folder / "set").mkdir()
    for number in (0, 2):
        write_safetensors(
            folder / f"set/model-0000{number}-of-00002.safetensors",
            {f"blocks.{number}.weight": noise(8, 256)},
        )
    return quantize(product, folder / "set", "Q8_0", "--arch", "flux") is None


@case
def tiny_matrix_survives(product, folder):
    """A matrix whose weights are all near 1e-7 is not turned into zeros."""
    values = noise(16, 256, dtype=np.float32) * 5e-6
    source = write_gguf(folder / "m.gguf", LLAMA, {"blk.0.attn_q.weight": values})
    return (
        quantize(product, source, "Q6_K") is not None
        and relative_error(values, decoded(product, folder / "out.gguf", "blk.0.attn_q.weight"))
        < 0.1
    )


@case
def split_by_layers_is_the_same_model(product, folder):
    """diff and hash find no difference between a model and its split by layers."""
    names = ["output.weight", "token_embd.weight", "blk.0.attn_q.weight", "blk.1.attn_q.weight"]
    source = write_gguf(
        folder / "m.gguf",
        LLAMA,
        {name: noise(8, 256, seed=seed) for seed, name in enumerate(names)},
    )
    run(product, "split", "--split-by-layers", 2, source, folder / "set", check=True)
    pair = source, folder / "set-00001-of-00002.gguf"
    hashes = {run(product, "hash", "--no-layer", file).stdout.split()[1] for file in pair}
    return (
        len(hashes) == 1 and json.loads(run(product, "diff", "--json", *pair).stdout)["identical"]
    )


def is_right(function, product, scratch):
    folder = Path(scratch, function.__name__)
    folder.mkdir()
    try:
        return function(product, folder)
    except subprocess.CalledProcessError:
        return False


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        verdicts = {
            each.__name__: is_right(each, Path(sys.argv[1]).absolute(), scratch) for each in CASES
        }
    for name, right in verdicts.items():
        print("right" if right else "WRONG", name)
    sys.exit(not all(verdicts.values()))
