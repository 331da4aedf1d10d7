"""A calibration serves its own model in any form, and no other."""

import numpy as np
import pytest
from checkpoints import random_tensors, write_checkpoint


@pytest.fixture(scope="module")
def other_llama(skeleton):
    return skeleton("tiny-llama", "--random", "--tokenizer", "--seed", 1)


def test_another_model_of_the_same_shape_is_refused(refused, quantmill, other_llama, imatrix):
    words = ["quantize", "--imatrix", imatrix, other_llama, "q.gguf", "Q4_0"]
    refused("weights are unlike this model's", *words)
    assert "weights are unlike" in quantmill(*words, "--force").stderr


def test_the_calibrations_of_two_models_are_not_joined(refused, calibrate, other_llama, imatrix):
    calibrate(other_llama, None, "other.gguf", "--chunks", 2)
    refused("different models", "imatrix", imatrix, "other.gguf", "-o", "both.gguf")


def test_the_record_survives_conversion(refused, quantmill, other_llama, imatrix):
    quantmill("imatrix", imatrix, "--no-feedback", "-o", "plain.gguf")
    refused("unlike", "quantize", "--imatrix", "plain.gguf", other_llama, "q.gguf", "Q4_0")


@pytest.mark.parametrize("preset", ["F32", "F16", "Q4_K_M", "IQ1_S"])
def test_any_type_of_the_model_passes(quantmill, plan, llama, imatrix, preset):
    quantmill("quantize", "--imatrix", imatrix, "--effort", "fast", llama, "form.gguf", preset)
    assert plan("--imatrix", imatrix, "form.gguf", "F16")["warnings"] == []


def test_a_folder_and_its_fine_tune_pass(calibrate, quantmill, plan, refused):
    quantmill("quantize", write_checkpoint("base"), "base.gguf", "BF16")
    calibrate("base.gguf", None, "c.gguf", "--chunks", 2)
    generator = np.random.default_rng(0)

    def moved_by(share):
        tensors = {
            name: np.float32(values + generator.normal(0, share * values.std(), values.shape))
            for name, values in random_tensors().items()
        }
        return write_checkpoint(f"moved-{share}", tensors=tensors)

    for folder in ("base", moved_by(0.3)):
        assert plan("--imatrix", "c.gguf", folder, "F16")["warnings"] == []
    refused("unlike", "quantize", "--imatrix", "c.gguf", moved_by(10), "q.gguf", "F16")
