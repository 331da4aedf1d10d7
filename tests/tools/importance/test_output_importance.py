"""Without an imatrix entry, the last norm's gain weighs the output matrix."""

import numpy as np
import pytest
from model_files import tensors_of, values_of, weights, write_imatrix, write_model

GAIN = np.where(np.arange(256) % 32 == 5, 20, 1).astype(np.float32)


def loud_to_quiet_error(path, name, original):
    error = (values_of(tensors_of(path)[name]) - original) ** 2
    return error[:, GAIN > 1].mean() / error[:, GAIN == 1].mean()


@pytest.mark.parametrize("name", ["output.weight", "token_embd.weight"])
def test_columns_with_a_large_gain_get_less_error(quantmill, plan, name):
    matrix = weights(name, 256, 256)
    tensors = {"token_embd.weight": matrix, name: matrix, "output_norm.weight": GAIN}
    write_model("m.gguf", tensors)
    reasons = plan("--pure", "m.gguf", "Q5_0")["reasons"]
    assert [tensor for tensor in reasons if "importance from" in reasons[tensor]] == [name]
    quantmill("quantize", "--pure", "m.gguf", "q.gguf", "Q5_0")
    assert loud_to_quiet_error("q.gguf", name, matrix) < 0.3

    write_imatrix("flat.gguf", {name: np.ones((1, 256), np.float32)})
    quantmill("quantize", "--pure", "--imatrix", "flat.gguf", "m.gguf", "q.gguf", "Q5_0")
    assert loud_to_quiet_error("q.gguf", name, matrix) > 0.8


@pytest.mark.parametrize("gain", [0 * GAIN, GAIN[:128], np.float32(1e30) * GAIN])
def test_a_norm_that_says_nothing_is_not_used(plan, gain):
    write_model("m.gguf", {"output.weight": weights("w", 8, 256), "output_norm.weight": gain})
    assert "importance" not in plan("m.gguf", "Q4_0")["reasons"]["output.weight"]
