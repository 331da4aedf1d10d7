"""quantmill imatrix on calibrations, whose error feedback it sums and factors again."""

from pathlib import Path

import numpy as np
import pytest
from companions import NAME, correlated_inputs, damped_moments, write_calibration
from model_files import keys_of, relative_error, tensors_of, write_imatrix


@pytest.fixture(autouse=True)
def needs_the_runner(built):
    built("bin/quantmill-calibrate")


def correlations(moments):
    roots = np.sqrt(np.diag(moments))
    return moments / roots / roots[:, None]


@pytest.mark.parametrize("widths", [(4096, 4096), (256, 256), (256, 512), (768, 512)])
def test_the_moments_are_the_sum_of_the_parts(quantmill, widths):
    first = write_calibration("a.gguf", correlated_inputs(0, 500, 800), widths[0])
    second = write_calibration("b.gguf", 0.7 * correlated_inputs(1, 1500, 800), widths[1])
    quantmill("imatrix", "a.gguf", "b.gguf", "-o", "both.gguf")
    panels = np.arange(800) // max(widths)
    expected = (first + second) * (panels[:, None] == panels)
    found = damped_moments("both.gguf")
    np.testing.assert_allclose(correlations(found), correlations(expected), atol=1e-3)
    assert tensors_of("both.feedback.gguf")["0.tokens"].data == 2000


def test_joins_can_be_joined_and_a_plain_imatrix_adds_to_the_diagonal(quantmill):
    parts = [write_calibration(f"{i}.gguf", correlated_inputs(i, 300, 64)) for i in range(3)]
    squares = np.linspace(1, 50, 64)
    write_imatrix("plain.gguf", {NAME: squares}, tokens=200)
    quantmill("imatrix", "0.gguf", "plain.gguf", "1.gguf", "-o", "some.gguf")
    quantmill("imatrix", "2.gguf", "some.gguf", "-o", "all.gguf")
    expected, found = sum(parts) + np.diag(200 * squares), damped_moments("all.gguf")
    # Each of the two joins rounds the factors to 11 bits.
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=2**-10)


@pytest.fixture
def join_two_seeds(calibrate, quantmill):
    """join_two_seeds(model): writes 0.gguf, 1.gguf and both.gguf."""

    def join(model):
        for seed in (0, 1):
            calibrate(model, None, f"{seed}.gguf", "--chunks", 24, "--seed", seed)
        quantmill("imatrix", "0.gguf", "1.gguf", "-o", "both.gguf")

    return join


def test_each_expert_is_joined_with_itself(join_two_seeds, moe):
    join_two_seeds(moe)
    name = "blk.0.ffn_down_exps.weight"
    for expert in np.argsort(tensors_of("0.gguf")[f"{name}.counts"].data.ravel())[-3:]:
        *parts, both = (damped_moments(f"{n}.gguf", name, expert).ravel() for n in (0, 1, "both"))
        shares = np.linalg.lstsq(np.transpose(parts), both)[0]
        assert shares.min() > 0.1
        assert shares.sum() == pytest.approx(1, abs=1e-3)
        assert relative_error(shares @ parts, both) < 1e-3
    assert Path("both.feedback.gguf").stat().st_size < 1.3 * Path("0.feedback.gguf").stat().st_size
    assert keys_of("both.gguf")["imatrix.chunk_count"][1] >= 48


def test_joined_calibrations_keep_their_gain(join_two_seeds, quantmill, evaluation, llama):
    join_two_seeds(llama)
    quantmill("imatrix", "0.gguf", "1.gguf", "-o", "plain.gguf", "--no-feedback")
    for name in ("both", "plain"):
        quantmill("quantize", "--imatrix", f"{name}.gguf", llama, f"q-{name}.gguf", "Q3_K_M")
    both, plain = evaluation(llama, "q-both.gguf", "q-plain.gguf", "--chunks", 16)["files"]
    assert both["kld"] < 0.9 * plain["kld"]
