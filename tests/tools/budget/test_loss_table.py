"""What a size target expects each tensor to lose."""

from pathlib import Path

import numpy as np
import pytest
from companions import NAME, write_calibration
from model_files import layers, weights, write_imatrix, write_model

ONE_TYPE = ("--allow-types", "Q4_K", "--target-bpw", 5)


def shares_in(planned):
    return {name: float(why.split()[1].rstrip("%")) for name, why in planned["reasons"].items()}


@pytest.fixture
def shares(plan):
    """shares(tensors): each one's part of the expected loss, with one type and the same weights."""

    def expected(names):
        write_model("in.gguf", dict.fromkeys(names, weights("w", 16, 256)))
        return shares_in(plan("in.gguf", *ONE_TYPE))

    return expected


def test_huge_inputs_steer_a_matrix_to_short_blocks(plan):
    tensors = layers(1, "ffn_up", "ffn_down", shape=(64, 256))
    write_model("in.gguf", tensors)
    spiky = np.ones(256)
    spiky[7] = 1e4
    write_imatrix("im.gguf", dict(zip(tensors, (spiky, np.ones(256)), strict=True)), tokens=8192)
    flags = ["--imatrix", "im.gguf", "--allow-types", "Q5_K,Q5_0", "--target-bpw", 5.5]
    types = plan("in.gguf", *flags)["types"]
    assert [types[name] for name in tensors] == ["Q5_0", "Q5_K"]


def test_a_shared_expert_counts_half_and_a_fused_matrix_for_both(shares):
    apart = shares(layers(1, "ffn_up_exps", "ffn_gate_exps", "ffn_down_exps", "ffn_down_shexp"))
    fused = shares(layers(1, "ffn_gate_up_exps", "ffn_down_exps", "ffn_down_shexp"))
    up, gate, down, shared, both = (
        (apart | fused)[f"blk.0.ffn_{kind}.weight"]
        for kind in ("up_exps", "gate_exps", "down_exps", "down_shexp", "gate_up_exps")
    )
    assert shared == pytest.approx(down / 2, abs=0.01)
    assert both == pytest.approx(up + gate, abs=0.02)


def test_state_space_matrices_and_gates_carry_about_a_fifth(shares):
    kinds = ["attn_qkv", "attn_output", "ffn_up", "ffn_gate", "ffn_down"]
    new = layers(16, "ssm_out", "ssm_in", "attn_gate")
    result = shares(layers(16, *kinds) | new)
    assert 14 < sum(result[name] for name in new) < 22


def test_a_prediction_layer_is_not_taken_for_the_last(shares):
    plain = shares(layers(8, "ffn_up"))
    more = shares([*layers(9, "ffn_up"), "blk.8.nextn.eh_proj.weight"])
    last, middle, drafts = (f"blk.{layer}.ffn_up.weight" for layer in (7, 4, 8))
    assert more[last] / more[middle] == pytest.approx(plain[last] / plain[middle], rel=0.01)
    assert more[drafts] < more[middle]


def test_a_per_layer_embedding_is_no_output(shares):
    result = shares(["token_embd.weight", "per_layer_token_embd.weight"])
    assert result["per_layer_token_embd.weight"] < result["token_embd.weight"] / 2


def test_a_tiny_matrix_is_never_starved(plan):
    tiny = layers(2, "ssm_alpha", shape=(2, 256))
    write_model("in.gguf", layers(2, "ffn_up", shape=(1024, 256)) | tiny)
    types = plan("in.gguf", "--target-bpw", 2.65)["types"]
    assert {types[name] for name in tiny} <= {"Q8_0", "F16"}


@pytest.mark.parametrize("medians", [0.3, 10])
def test_feedback_never_makes_a_matrix_look_worse_however_it_is_damped(plan, medians):
    def share():
        return shares_in(plan("in.gguf", "--imatrix", "c.gguf", *ONE_TYPE))[NAME]

    write_model("in.gguf", layers(1, "attn_q", "ffn_down", shape=(64, 256)))
    inputs = np.random.RandomState(0).standard_normal((8192, 256))
    write_calibration("c.gguf", inputs, medians=medians)
    with_feedback = share()
    Path("c.feedback.gguf").unlink()
    # These inputs are independent, so feedback neither gains nor costs.
    assert with_feedback == pytest.approx(share(), rel=0.05)


def test_huge_queries_do_not_make_a_fused_matrix_look_safe(plan):
    tensors = layers(2, "attn_qkv", shape=(96, 256))
    usual, lopsided = tensors
    tensors[lopsided][:32] *= 10
    write_model("in.gguf", tensors)
    result = shares_in(plan("in.gguf", *ONE_TYPE))
    assert result[lopsided] > 3 * result[usual]
