"""What stays a float, and who may say otherwise."""

import numpy as np
import pytest
from model_files import layers, weights, write_model

ROUTER = "blk.0.ffn_gate_inp.weight"


@pytest.mark.parametrize("words", [["Q4_K_M"], ["--target-bpw", 5], ["--pure", "Q4_0"]])
def test_an_unknown_architecture_keeps_its_small_unknown_matrices(plan, words):
    small = layers(2, "mystery_gate", shape=(2, 256))
    large = layers(2, "ffn_up", "mystery_proj", shape=(256, 256))
    known = layers(2, "attn_k", shape=(2, 256))
    result = plan(write_model("in.gguf", small | large | known, arch="future"), *words)
    assert 'architecture "future" is unknown' in result["warnings"][0]
    assert {name for name, why in result["reasons"].items() if "no known role" in why} == set(small)
    assert {result["types"][name] for name in small} == {"F16"}
    assert "F16" not in {result["types"][name] for name in large}

    result = plan(write_model("in.gguf", small | large | known), *words)
    assert not any("unknown" in text for text in result["warnings"])
    assert not any("no known role" in why for why in result["reasons"].values())


@pytest.mark.parametrize(
    ("pattern", "router"),
    [
        ("ffn_gate_inp", "Q8_0"),
        ("gate_(inp|exps)", "Q8_0"),
        (r"attn_q|INP\.", "Q8_0"),
        ("ffn_gate", "F16"),
        ("ffn_gate_.*", "F16"),
        (r"^blk\.0\.", "F16"),
        (".", "F16"),
    ],
)
def test_only_a_rule_that_names_a_router_converts_it(plan, pattern, router):
    model = write_model("in.gguf", layers(1, "ffn_gate_inp", "ffn_gate_exps", "attn_q"))
    assert plan(model, "Q4_0", "--tensor-type", f"{pattern}=Q8_0")["types"][ROUTER] == router


def test_no_rule_quantizes_what_a_runner_needs_as_floats(refused):
    write_model("in.gguf", layers(1, "ssm_conv1d", "attn_q"))
    rule = "--tensor-type=ssm_conv1d=Q8_0"
    refused("matches no tensor", "quantize", "in.gguf", "out.gguf", "Q4_0", rule)


@pytest.mark.parametrize(("arch", "kind"), [("glm5-next", "attn_q_a"), ("muse-spark", "attn_gate")])
def test_floors_hold_for_presets_and_size_targets_but_not_against_a_rule(plan, arch, kind):
    name = f"blk.0.{kind}.weight"
    tensors = {name: weights(name, 8, 256, dtype=np.float32)} | layers(
        1, "ffn_up", shape=(256, 256)
    )
    model = write_model("in.gguf", tensors, arch=arch)
    assert plan(model, "Q3_K_S")["types"][name] == "Q8_0"
    assert plan(model, "--target-bpw", 3)["types"][name] == "Q8_0"
    assert plan(model, "Q3_K_S", "--tensor-type", f"{kind}=Q4_0")["types"][name] == "Q4_0"
