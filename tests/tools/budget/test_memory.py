"""info --ctx and --target-memory, against what libllama allocates."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from checkpoints import download, write_checkpoint
from family_configs import CONFIGS, PUBLISHED
from libllama import LlamaError
from memory_checks import estimate, misestimates, total_of
from model_files import keys_of, layers, write_model

KEYS = {"block_count": 2, "embedding_length": 256, "attention.head_count": 4}


def model_with(arch="llama", **changes):
    keys = KEYS | {key.replace("__", "."): value for key, value in changes.items()}
    keys = {f"{arch}.{key}": value for key, value in keys.items() if value is not None}
    return write_model("in.gguf", layers(2, "ffn_up"), keys, arch)


@pytest.mark.parametrize("case", [case for case in CONFIGS if not case.startswith("rope-")])
def test_the_cache_of_each_family(quantmill, libllama, case):
    quantmill("quantize", write_checkpoint("folder", case), "model.gguf", "F16")
    assert not list(misestimates(quantmill, libllama, "model.gguf", [2000, 32768]))


@pytest.mark.parametrize("case", ["llama-wide", "gemma3", "qwen3-next"])
def test_a_quantized_cache(quantmill, libllama, case):
    quantmill("quantize", write_checkpoint("folder", case), "model.gguf", "F16")
    assert not list(misestimates(quantmill, libllama, "model.gguf", [32768], q8_cache=True))


def deep_model(arch, depth, experts_used):
    """Heads of 64 values, which llama.cpp rotates in a quantized cache."""
    square, vector = np.zeros((64, 64), np.float16), np.ones(64, np.float32)
    layer = {"attn_norm": vector, "ffn_norm": vector, "attn_output": square}
    keys = {"block_count": depth, "embedding_length": 64, "feed_forward_length": 64}
    keys |= {"context_length": 256, "vocab_size": 64, "attention.head_count": 1}
    keys |= {"attention.layer_norm_rms_epsilon": 1e-5, "logit_scale": 1.0}
    if arch == "phi3":
        layer |= {"attn_qkv": np.tile(square, (3, 1)), "ffn_up": np.tile(square, (2, 1))}
        layer |= {"ffn_down": square}
    else:
        layer |= {f"attn_{part}": square for part in "qkv"} | {"ffn_gate_inp": square[:8]}
        layer |= {f"ffn_{part}_exps": np.stack([square] * 8) for part in ("gate", "up", "down")}
        keys |= {"expert_count": 8, "expert_used_count": experts_used}
    tensors = {f"blk.{i}.{name}.weight": layer[name] for i in range(depth) for name in layer}
    tensors |= {"token_embd.weight": square, "output_norm.weight": vector}
    keys = {f"{arch}.{key}": value for key, value in keys.items()}
    return write_model("deep.gguf", tensors, keys | {"tokenizer.ggml.model": "none"}, arch)


@pytest.mark.parametrize(
    ("arch", "depth", "experts_used", "runs"),
    [
        ("granitemoe", 24, 8, False),  # Granite 3.1 1B-A400M
        ("granitemoe", 32, 8, True),  # Granite 3.1 3B-A800M
        ("granitemoe", 24, 4, True),
        ("llama", 24, 8, False),
        ("llama", 32, 2, True),  # Mixtral
        ("phi3", 32, 0, True),
        ("phi3", 42, 0, False),
    ],
)
def test_a_quantized_cache_is_refused_where_the_graph_has_no_room(
    quantmill, libllama, refused, arch, depth, experts_used, runs
):
    model = deep_model(arch, depth, experts_used)
    assert not list(misestimates(quantmill, libllama, model, [256], q8_cache=runs))
    if not runs:
        with pytest.raises(LlamaError, match=r"ggml[-\w]*\.\w+:\d+: "):
            libllama.buffers(model, 256, q8_cache=True)
        flags = ["--ctx", 256, "--cache-type", "Q8_0"]
        refused("more nodes than", "info", model, *flags, when_planning=False)
        refused("more nodes than", "quantize", model, "out.gguf", "--target-memory", "1G", *flags)


@pytest.mark.parametrize("flags", [["Q8_0"], ["Q4_0", "--pure"]])
def test_the_total_of_a_real_model_is_a_little_above(quantmill, libllama, flags):
    """In Q4_0 the tied embedding is held twice, which is a sixth of the weights."""
    quantmill("quantize", "--effort", "fast", download(PUBLISHED["smollm2"]), "m.gguf", *flags)
    for ctx in 512, 8192:
        ours, theirs = estimate(quantmill, "m.gguf", ctx), libllama.buffers("m.gguf", ctx)
        assert 1 <= ours["total_bytes"] / total_of(theirs) < 1.1
        assert ours["weight_bytes"] >= theirs["model"] - theirs["rounding"]


def test_shards_count_together_and_the_text_agrees(quantmill, llama):
    quantmill("split", "--split-max-tensors", 5, llama, "part")
    whole = estimate(quantmill, llama, 4096)
    assert estimate(quantmill, next(Path().glob("part-00002-*")), 4096) == whole
    assert whole["total_bytes"] == sum(whole[f"{p}_bytes"] for p in ("weight", "cache", "compute"))
    text = quantmill("info", "--ctx", 4096, llama).stdout
    assert f"memory        {whole['total_bytes'] / 1e6:.2f} MB for 4096 tokens: " in text


def test_a_target_fills_the_memory_and_runs_in_it(quantmill, libllama, llama):
    sizes = []
    room = estimate(quantmill, llama, 4096)
    memory = room["total_bytes"] - room["weight_bytes"] * 2 // 3
    for ctx, cache in (4096, "F16"), (3840, "F16"), (4096, "Q8_0"):
        flags = ["--target-memory", memory, "--ctx", ctx, "--cache-type", cache]
        result = json.loads(quantmill("quantize", "--json", llama, "m.gguf", *flags).stdout)
        found = estimate(quantmill, "m.gguf", ctx, "--cache-type", cache)
        assert result["files"][0]["memory"] == found
        assert 0.99 * memory < found["total_bytes"] <= memory
        assert total_of(libllama.buffers("m.gguf", ctx, q8_cache=cache == "Q8_0")) <= memory
        assert keys_of("m.gguf")["quantize.quantmill.cache_type"][1] == cache
        sizes.append(result["output_bytes"])
    assert sizes == sorted(set(sizes))


def test_the_least_memory_that_a_refusal_names_is_enough(quantmill, plan, llama):
    words = [llama, "m.gguf", "--ctx", 4096, "--target-memory"]
    refusal = quantmill("quantize", *words, "1M", status=1).stderr
    assert "and the cache, by --ctx and --cache-type, " in refusal
    least = int(re.search(r"is (\d+) bytes", refusal)[1])
    assert plan(*words, least)["files"][0]["memory"]["total_bytes"] == least
    quantmill("quantize", *words, least - 1, status=1)


@pytest.mark.parametrize(
    ("cause", "changes", "flags"),
    [
        ('architecture "t5" cannot be estimated', {"arch": "t5"}, []),
        ("llama.block_count is missing", {"block_count": None}, []),
        ("llama.block_count is no number of layers", {"block_count": 2**32 - 1}, []),
        ("llama.block_count is no number of layers", {"nextn_predict_layers": 2}, []),
        ("llama.attention.head_count is no count", {"attention__head_count": "four"}, []),
        ("head_count_kv lacks a value for each layer", {"attention__head_count_kv": [1]}, []),
        ("mamba.ssm.inner_size is missing", {"arch": "mamba"}, []),
        (
            "more memory than can be counted",
            {"attention__head_count_kv": 2**32 - 1, "attention__key_length": 2**32 - 1},
            [],
        ),
        ("its heads of 80 are no whole", {"attention__key_length": 80}, ["--cache-type", "Q8_0"]),
        ("llama.cpp has no cache in Q4_K", {}, ["--cache-type", "q4_k"]),
    ],
)
def test_what_cannot_be_estimated(refused, cause, changes, flags):
    model = model_with(**changes)
    refused(cause, "info", "--ctx", 4096, *flags, model, when_planning=False)
    refused(cause, "quantize", "--target-memory", "1G", "--ctx", 4096, *flags, model, "out.gguf")


def test_flags_that_need_each_other(refused):
    words = ["quantize", model_with(), "out.gguf"]
    refused("--target-memory needs --ctx", *words, "--target-memory", "1G")
    refused("--ctx requires --target-memory", *words, "Q8_0", "--ctx", 4096)
    refused("--ctx", *words, "--target-memory", "1G", "--ctx", 0)
    refused("requires --ctx", "info", "in.gguf", "--cache-type", "F16", when_planning=False)
