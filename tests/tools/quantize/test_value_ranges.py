"""Weights at the edge of a type's range, and types that keep their scale in a sibling."""

import json

import ml_dtypes
import numpy as np
import pytest
from model_files import relative_error, weights, write_model
from reported_cases import write_gguf

NAME = "blk.0.ffn_up.weight"
TYPES = ["F16", "Q8_0", "Q6_K", "Q5_K", "Q4_K", "Q4_0", "Q4_1", "IQ4_XS", "IQ4_NL", "Q3_K", "Q2_K"]


@pytest.fixture
def round_trip(quantmill):
    """round_trip(*words): the plan for in.gguf, and the values that NAME then has."""

    def convert(*words):
        plan = json.loads(
            quantmill("quantize", "--json", "-f", "in.gguf", "out.gguf", *words).stdout
        )
        quantmill("export", "-f", "--tensor", NAME, "out.gguf", "out.npy")
        return plan, np.load("out.npy")

    return convert


@pytest.mark.parametrize("chosen", TYPES)
def test_tiny_weights_lose_no_more_than_ordinary_ones(round_trip, chosen):
    errors = {}
    for deviation in (2e-2, 1e-4, 1e-5, 1e-6, 1e-7, 1e-9, 1e-15):
        values = weights(NAME, 16, 256, deviation=deviation, dtype=np.float32)
        write_model("in.gguf", {NAME: values})
        plan, result = round_trip("Q8_0", "--tensor-type", f"ffn_up={chosen}")
        errors[deviation] = relative_error(result / deviation, values / deviation)
        is_changed = plan["tensors"][0]["type"] != chosen
        assert is_changed == any("too small" in text for text in plan["warnings"])
        assert is_changed or deviation > 1e-9
        assert not is_changed or deviation < 2e-2
    assert max(errors.values()) < 1.3 * errors[2e-2] + 0.004


def test_a_size_target_offers_no_type_that_loses_tiny_weights(round_trip):
    values = weights(NAME, 16, 256, deviation=1e-8, dtype=np.float32)
    write_model("in.gguf", {NAME: values, "blk.0.ffn_down.weight": weights("w", 256, 256)})
    assert relative_error(round_trip("--target-bpw", 4)[1], values) < 0.01


def test_a_dead_expert_does_not_change_a_live_stack(plan):
    stack = weights(NAME, 4, 16, 256, dtype=np.float32)
    stack[:3] *= 1e-6
    result = plan(write_model("in.gguf", {NAME: stack}), "IQ4_XS")
    assert (result["types"][NAME], result["warnings"]) == ("IQ4_XS", [])


@pytest.mark.parametrize("factors", [[0.01], [0.01, 0.02, 0.03, 0.04]])
def test_fp8_weights_keep_or_fold_their_sibling_scale(round_trip, tmp_path, factors):
    codes = weights(NAME, 4, 8, 256, deviation=30, dtype=np.float32).astype(ml_dtypes.float8_e4m3fn)
    factors = np.array(factors, np.float32)
    tensors = {NAME: (43, codes.shape, codes.tobytes()), "blk.0.ffn_up.scale": factors}
    write_gguf(tmp_path / "in.gguf", {"general.architecture": "llama"}, tensors)
    wanted = codes.astype(np.float32) * factors[:, None, None]
    for words, tensor_count, most_error in (
        (["COPY"], 2, 0),
        (["Q8_0", "--tensor-type", "ffn_up=F8_E4M3"], 2, 0),
        (["F32"], 1, 0),
        (["Q8_0"], 1, 0.01),
        (["--target-bpw", 7], 1, 0.03),
    ):
        plan, values = round_trip(*words)
        assert len(plan["tensors"]) == tensor_count
        assert relative_error(values, wanted) <= most_error


def test_weights_below_the_range_of_fp8_get_another_type(plan):
    for deviation, wanted in ((0.05, "F8_E4M3"), (0.003, "Q8_0")):
        write_model("in.gguf", {NAME: weights(NAME, 16, 256, deviation=deviation)})
        assert plan("in.gguf", "Q4_0", "--tensor-type", "up=F8_E4M3")["types"][NAME] == wanted
