"""--lora, against PEFT's merged weights: see data/weights/record_weights.py."""

from pathlib import Path

import gguf
import numpy as np
import pytest
from adapters import CASES, merged_sample, recorded, write_adapter
from checkpoints import random_tensors, write_checkpoint
from model_files import tensors_of, types_of, values_of, write_model

LAYER = "base_model.model.model.layers.0."
Q_PROJ = LAYER + "self_attn.q_proj"
REARRANGED = {"gpt-oss", "neox"}


@pytest.fixture
def convert(quantmill):
    def to_values(source, *options, output="merged.gguf", preset="F32"):
        quantmill("quantize", source, output, preset, "--force", *options)
        return {name: np.array(values_of(t)) for name, t in tensors_of(output).items()}

    return to_values


def assert_alike(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=2e-6, rtol=1e-5, err_msg=name)


def base_of(case, folder="base", **changes):
    return write_checkpoint(folder, CASES[case][0], config=CASES[case][1], **changes)


@pytest.mark.parametrize("case", CASES)
def test_it_gives_the_weights_that_peft_merges(convert, case):
    samples = recorded(case)[2]
    tensors = random_tensors(CASES[case][0])
    if case == "untied":
        tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"]
    # A folder of the values' numbers shows where conversion puts each. Norms may gain 1.
    starts = np.cumsum([0, *(tensor.size for tensor in tensors.values())])
    runs = {name: slice(*starts[i : i + 2]) for i, name in enumerate(tensors)}
    numbers = np.arange(starts[-1], dtype=np.float32) * 2
    numbered = {name: numbers[runs[name]].reshape(t.shape) for name, t in tensors.items()}
    places = convert(base_of(case, "numbered", tensors=numbered))
    plain = convert(base_of(case, "plain", tensors=tensors))

    merged = convert(base_of(case), "--lora", write_adapter("adapter", case))
    assert merged.keys() == plain.keys()
    values = np.concatenate([tensor.ravel() for tensor in tensors.values()])
    changed = np.zeros(len(values), bool)
    for name in merged:
        if not np.array_equal(merged[name], plain[name]):
            values[places[name].astype(int) // 2] = merged[name]
            changed[places[name].astype(int) // 2] = True
    expected = {name for name in samples if "vision" not in name}
    assert {name for name in tensors if changed[runs[name]].any()} == expected != set()
    for name in expected:
        found = merged_sample(values[runs[name]])
        np.testing.assert_allclose(found, samples[name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("case", CASES)
def test_a_gguf_model_gives_what_its_folder_does(convert, refused, case):
    tensors = recorded(case)[1]
    tensors = {name: tensor for name, tensor in tensors.items() if "vision" not in name}
    adapter = write_adapter("adapter", case, tensors=tensors)
    base = base_of(case)
    convert(base, output="base.gguf")
    if case in REARRANGED:
        refused("Transformers folder", "quantize", "base.gguf", "x.gguf", "F32", "--lora", adapter)
    else:
        assert_alike(convert("base.gguf", "--lora", adapter), convert(base, "--lora", adapter))


def test_adapters_add_up_by_their_scales(convert):
    base, first, second = base_of("plain"), write_adapter("a"), write_adapter("b", "patterns")
    # The first saves the model's output too, and that takes no scale and undoes no product.
    plain = convert(base, "--lora", "a:0")
    a, b = convert(base, "--lora", first), convert(base, "--lora", second, "--lora", "a:0")
    found = convert(base, *("--lora", "a/adapter_model.safetensors:0.25") * 2, "--lora", "b:-2")
    assert_alike(found, {n: w + (a[n] - w) / 2 - 2 * (b[n] - w) for n, w in plain.items()})


def test_a_merge_goes_straight_to_a_quant(quantmill):
    base, adapter = base_of("dora"), write_adapter("adapter", "dora")
    quantmill("quantize", base, "merged.gguf", "F32", "--lora", adapter)
    quantmill("quantize", "merged.gguf", "later.gguf", "Q4_0")
    quantmill("quantize", base, "direct.gguf", "Q4_0", "--lora", adapter)
    direct, later = tensors_of("direct.gguf"), tensors_of("later.gguf")
    assert {n: t.data.tobytes() for n, t in direct.items()} == {
        n: t.data.tobytes() for n, t in later.items()
    }


def gguf_adapter(path, shapes, keys=None, arch="llama"):
    random = np.random.RandomState(1)
    tensors = {n: (random.standard_normal(s) / 8).astype(np.float32) for n, s in shapes.items()}
    own = {"general.type": "adapter", "adapter.type": "lora", "adapter.lora.alpha": 6.0}
    write_model(path, tensors, own | (keys or {}), arch)
    return tensors


def pair(name, a, b):
    return {f"{name}.weight.lora_a": a, f"{name}.weight.lora_b": b}


@pytest.mark.parametrize("alpha", [6.0, 0.0])
def test_a_gguf_adapter_gives_the_logits_that_llama_cpp_gets_with_it(convert, peer, alpha):
    folder = write_checkpoint("base", "mixtral")
    experts = convert(folder, output="base.gguf")["blk.1.ffn_up_exps.weight"].shape[0]
    shapes = pair("token_embd", (288, 4), (64, 4)) | pair("blk.0.attn_k", (2, 64), (32, 2))
    shapes |= pair("blk.1.ffn_up_exps", (experts, 3, 64), (experts, 96, 3))
    gguf_adapter("lora.gguf", shapes, {"adapter.lora.alpha": alpha})
    from_folder = convert(folder, "--lora", "lora.gguf:0.5")
    assert_alike(convert("base.gguf", "--lora", "lora.gguf:0.5"), from_folder)

    Path("text.txt").write_text(
        "the quick brown fox jumps over a lazy dog, and then rests in the sun. " * 3
    )

    def log_probabilities(*args):
        options = ("-f", "text.txt", "-c", 32, "-b", 32, "--chunks", 1, "-t", 1, "-fa", "off")
        peer("llama-perplexity", *options, "--save-all-logits", "logits", "-m", *args)
        # After the header and the tokens, a row is a step, a minimum and 16-bit codes.
        row = np.dtype([("step", "f4"), ("minimum", "f4"), ("codes", "u2", 288)])
        rows = np.fromfile("logits", row, offset=20 + 32 * 4)
        assert len(rows) == 15
        return rows["codes"] * rows["step"].reshape(-1, 1) + rows["minimum"].reshape(-1, 1)

    expected = log_probabilities("base.gguf", "--lora-scaled", "lora.gguf:0.5")
    assert np.abs(log_probabilities("merged.gguf") - expected).max() < 0.01
    assert np.abs(log_probabilities("base.gguf") - expected).max() > 0.1


def test_a_sibling_scale_applies_to_the_weight_alone(convert):
    blocks = np.random.RandomState(1).randint(64, size=(4, 36)).astype(np.uint8)
    nvfp4 = gguf.GGMLQuantizationType.NVFP4
    tensors = {"blk.0.ffn_up.weight": (nvfp4, blocks), "blk.0.ffn_up.scale": np.float32([0.25])}
    write_model("base.gguf", tensors, arch="llama")
    a, b = gguf_adapter("lora.gguf", pair("blk.0.ffn_up", (2, 64), (4, 2))).values()
    expected = gguf.quants.dequantize(blocks, nvfp4) / 4 + 3 * b @ a
    assert_alike(convert("base.gguf", "--lora", "lora.gguf"), {"blk.0.ffn_up.weight": expected})


def test_a_quantized_model_keeps_its_other_tensors(quantmill):
    quantmill("quantize", base_of("plain"), "base.gguf", "Q8_0")
    gguf_adapter("lora.gguf", pair("blk.0.attn_k", (2, 64), (32, 2)))
    quantmill("quantize", "base.gguf", "merged.gguf", "COPY", "--lora", "lora.gguf")
    assert types_of("merged.gguf") == types_of("base.gguf") | {"blk.0.attn_k.weight": "F32"}


K_PAIR = pair("blk.0.attn_k", (2, 64), (32, 2))


@pytest.mark.parametrize(
    ("cause", "shapes", "options"),
    [
        ('is for "qwen2"', K_PAIR, {"arch": "qwen2"}),
        ("no LoRA adapter", K_PAIR, {"keys": {"general.type": "model"}}),
        ("activated", K_PAIR, {"keys": {"adapter.alora.invocation_tokens": [1]}}),
        ("finds no weight", pair("blk.9.attn_k", (2, 64), (32, 2)), {}),
        ("does not fit", pair("blk.0.attn_k", (2, 64), (64, 2)), {}),
        ("does not fit", pair("blk.0.attn_k", (3, 64), (32, 2)), {}),
        ("not one of a pair", {"blk.0.attn_k.weight.lora_a": (2, 64)}, {}),
    ],
)
def test_bad_gguf_adapters_are_refused(refused, cause, shapes, options):
    gguf_adapter("lora.gguf", shapes, **options)
    refused(cause, "quantize", base_of("plain"), "x.gguf", "F32", "--lora", "lora.gguf")


@pytest.mark.parametrize(
    ("cause", "config", "shapes"),
    [
        ('"peft_type" is "IA3"', {"peft_type": "IA3"}, {}),
        ("changes the base model", {"init_lora_weights": "pissa_niter_4"}, {}),
        ('"layer_replication"', {"layer_replication": [[0, 2], [0, 2]]}, {}),
        ('"trainable_token_indices"', {"trainable_token_indices": [1]}, {}),
        ('"alpha_pattern"', {"alpha_pattern": {"(": 1}}, {}),
        ("must be finite", {"lora_alpha": float("nan")}, {}),
        ("the rank 5", {"r": 5}, {}),
        ("use_dora", {"use_dora": True}, {}),
        ("does not fit", {}, {Q_PROJ + ".lora_B.weight": (65, 4)}),
        ("both the matrices", {}, {LAYER + "mlp.up_proj.lora_A.weight": (4, 64)}),
        ('lora_B.bias" finds no weight', {}, {Q_PROJ + ".lora_B.bias": (64,)}),
        ('score.weight" finds no weight', {}, {"base_model.model.score.weight": (2, 64)}),
        ("resized", {}, {"base_model.model.model.embed_tokens.weight": (290, 64)}),
    ],
)
def test_bad_peft_adapters_are_refused(refused, cause, config, shapes):
    tensors = recorded("plain")[1] | {n: np.zeros(s, np.float32) for n, s in shapes.items()}
    adapter = write_adapter("adapter", config=config, tensors=tensors)
    refused(cause, "quantize", base_of("plain"), "x.gguf", "F32", "--lora", adapter)


def test_an_adapter_is_an_input(refused):
    gguf_adapter("lora.gguf", K_PAIR)
    refused(
        "lora.gguf",
        "quantize",
        base_of("plain"),
        "lora.gguf",
        "F32",
        "--force",
        "--lora",
        "lora.gguf",
    )


@pytest.mark.parametrize("case", ["plain", "saved"])
@pytest.mark.parametrize("path", ["adapter", "adapter/adapter_model.safetensors"])
def test_an_adapter_is_not_taken_for_a_model(refused, case, path):
    write_adapter("adapter", case)
    refused("give its base model, and this as --lora", "quantize", path, "x.gguf", "Q4_K_M")
