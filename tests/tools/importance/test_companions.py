"""Reading the companion of an imatrix, which needs no libllama."""

import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
from companions import NAME, correlated_inputs
from model_files import tensors_of, values_of, weights, write_model

QUANTIZE = ("quantize", "--imatrix", "c.gguf", "--pure", "in.gguf", "q.gguf", "Q4_0")


@pytest.fixture(autouse=True)
def pair_of_the_first_release(in_empty_folder, data_dir):
    for ending in (".gguf", ".feedback.gguf"):
        shutil.copyfile(data_dir / f"imatrix/release-0.1.0{ending}", f"c{ending}")
    write_model("in.gguf", {NAME: weights(NAME, 64, 64)})


def test_the_feedback_of_release_0_1_0_is_used(quantmill):
    def error_of_products():
        errors = values_of(tensors_of("q.gguf")[NAME]) - weights(NAME, 64, 64)
        return np.square(correlated_inputs(0, 4096, 64) @ errors.T).sum()

    assert quantmill(*QUANTIZE).stderr == ""
    with_feedback = error_of_products()
    Path("c.feedback.gguf").unlink()
    quantmill(*QUANTIZE)
    assert with_feedback < 0.6 * error_of_products()


@pytest.mark.parametrize(
    ("part", "value", "cause"),
    [("carry", np.nan, "NaN"), ("order", 99, "order"), ("pivots", -1, "pivot")],
)
def test_a_damaged_companion_is_refused(refused, part, value, cause):
    tensors = gguf.GGUFReader("c.feedback.gguf", "r+").tensors
    next(t for t in tensors if t.name == f"0.0.{part}").data.ravel()[1] = value
    refused(cause, *QUANTIZE)


def test_the_companion_is_an_input_and_has_a_version(refused):
    refused("same file", "quantize", "--imatrix", "c.gguf", "in.gguf", "c.feedback.gguf", "Q4_0")
    field = gguf.GGUFReader("c.feedback.gguf", "r+").fields["quantmill.feedback.version"]
    field.parts[-1][0] = 3
    refused("newer quantmill", *QUANTIZE)
