"""Calibration measures what each matrix loses, and size targets go by that."""

import json

import gguf
import numpy as np
import pytest
from model_files import keys_of, tensors_of


def losses_in(imatrix):
    keys = keys_of(imatrix)
    names, losses = (keys[f"quantmill.loss.{key}"][1] for key in ("weights", "products"))
    return dict(zip(names, losses, strict=True))


@pytest.fixture(scope="module")
def lopsided(quantmill, calibrate, llama, tmp_path_factory):
    """The first feed-forward branch hardly counts, which no table can know."""
    folder = tmp_path_factory.mktemp("lopsided")
    model, imatrix = folder / "model.gguf", folder / "c.gguf"
    quantmill("quantize", llama, model, "F32")
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(model, "r+").tensors}
    tensors["blk.0.ffn_down.weight"].data[:] *= 1 / 64
    result = calibrate(model, None, imatrix, "--chunks", 16, "--json")
    return model, imatrix, json.loads(result.stdout)["calibration"]


@pytest.mark.parametrize("name", ["blk.1.ffn_down.weight", "blk.0.attn_v.weight"])
def test_a_loss_is_what_rounding_that_tensor_alone_costs(quantmill, evaluation, lopsided, name):
    model, imatrix, _ = lopsided
    quantmill("imatrix", imatrix, "-o", "plain.gguf", "--no-feedback")
    flags = ["--imatrix", "plain.gguf", "--tensor-type", f"{name}=Q4_0"]
    quantmill("quantize", model, "one.gguf", "F32", *flags)
    (file,) = evaluation(model, "one.gguf", "--chunks", 16)["files"]
    assert 0.5 < losses_in(imatrix)[name] / file["kld"] < 2
    assert losses_in("plain.gguf") == losses_in(imatrix)


def test_the_losses_add_up(lopsided):
    _, imatrix, said = lopsided
    assert said["measured_tensors"] == len(losses_in(imatrix)) == len(tensors_of(imatrix)) // 2
    assert 0.7 < said["additivity"] < 1.4
    assert not said["measured_inside"]


def test_losses_that_do_not_add_up_are_measured_inside(quantmill, calibrate, llama):
    # With such sharp predictions, the divergence grows as the error and not as its square.
    quantmill("quantize", llama, "sharp.gguf", "F32")
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader("sharp.gguf", "r+").tensors}
    tensors["output.weight"].data[:] *= 2000
    result = calibrate("sharp.gguf", None, "c.gguf", "--chunks", 8, "--json")
    said = json.loads(result.stdout)["calibration"]
    assert said["additivity"] < 2 / 3
    assert said["measured_inside"]
    assert min(losses_in("c.gguf").values()) > 0


def test_a_size_target_follows_them(quantmill, calibrate, evaluation, lopsided):
    model, imatrix, _ = lopsided
    calibrate(model, None, "table.gguf", "--chunks", 16, "--no-losses")
    for name, calibration in (("a.gguf", imatrix), ("b.gguf", "table.gguf")):
        quantmill("quantize", model, name, "--imatrix", calibration, "--target-bpw", 4)
    measured, table = evaluation(model, "a.gguf", "b.gguf", "--chunks", 16)["files"]
    assert measured["kld"] < 0.8 * table["kld"]


def test_a_loss_that_is_no_number_is_refused(refused, llama, imatrix):
    gguf.GGUFReader(imatrix, "r+").fields["quantmill.loss.products"].parts[-1][0] = np.nan
    refused("quantmill.loss.products", "quantize", "--imatrix", imatrix, llama, "q.gguf", "Q4_0")


def test_branches_that_llama_cpp_leaves_out_are_not_read(calibrate, data_dir):
    """The graph looks a tied embedding up twice, once with ids that this fills with rubbish."""
    rubbish = {"MALLOC_PERTURB_": "165"}
    calibrate(data_dir / "sample.gguf", None, "c.gguf", "--chunks", 2, env=rubbish)
    assert max(keys_of("c.gguf")["quantmill.loss.lookups"][1]) > 0
