"""Imatrices as other programs write them, and several at once."""

import numpy as np
import pytest
from model_files import keys_of, layers, tensors_of, write_imatrix, write_model

NAME = "blk.0.attn_k.weight"


def importance(seed, *shape):
    return np.random.default_rng(seed).lognormal(0, 2, shape or 256).astype(np.float32)


@pytest.fixture
def bytes_with(quantmill):
    """bytes_with(entries, ...): the first tensor of in.gguf in Q4_K, with an imatrix of each."""

    def convert(*imatrices, flags=(), tokens=(8192, 8192)):
        for number, entries in enumerate(imatrices):
            flags = [
                *flags,
                "--imatrix",
                write_imatrix(f"{number}.im", entries, tokens=tokens[number]),
            ]
        quantmill("quantize", "--pure", "in.gguf", "out.gguf", "Q4_K_S", *flags)
        return next(iter(tensors_of("out.gguf").values())).data.tobytes()

    return convert


@pytest.mark.parametrize(
    "entry",
    [
        f"model.diffusion_model.{NAME}",
        f"{NAME} (reshaped)",
        "blk.0.attn_q.weight",
        "blk.0.attn_qkv.weight",
    ],
)
def test_an_entry_under_another_name_serves(bytes_with, entry):
    write_model("in.gguf", layers(1, "attn_k"))
    assert bytes_with({entry: importance(0)}) == bytes_with({NAME: importance(0)}) != bytes_with()


def test_a_prefix_in_the_model_alone_does_not_matter(bytes_with):
    write_model("in.gguf", {f"model.diffusion_model.{NAME}": layers(1, "attn_k")[NAME]})
    assert bytes_with({NAME: importance(0)}) != bytes_with()


def test_an_excluded_tensor_borrows_no_entry(bytes_with):
    write_model("in.gguf", layers(1, "attn_k", "attn_q"))
    entries = {NAME: importance(0), "blk.0.attn_q.weight": importance(0)}
    assert bytes_with(entries, flags=["--exclude-weights", "attn_k"]) == bytes_with()


def test_rows_for_each_head_are_pooled_or_repeated(bytes_with):
    name, row = "blk.0.attn_v_b.weight", importance(0)
    for shape in ((16, 256), (2, 8, 256)):
        write_model("in.gguf", layers(1, "attn_v_b", shape=shape))
        assert bytes_with({name: row}) == bytes_with({name: [row, row]}) != bytes_with()


def test_several_imatrices_count_by_their_tokens(bytes_with):
    write_model("in.gguf", layers(1, "attn_k"))
    first, second = (np.round(importance(seed) * 16) + 1 for seed in (0, 1))
    pooled = bytes_with({NAME: first}, {NAME: second}, tokens=(4096, 3 * 4096))
    assert keys_of("out.gguf")["quantize.imatrix.chunks_count"][1] == 2
    assert pooled == bytes_with({NAME: (first + 3 * second) / 4})


def test_imatrices_of_different_models_are_refused(refused):
    write_model("in.gguf", layers(1, "attn_k"))
    flags = [f"--imatrix={write_imatrix(f'{n}.im', {NAME: importance(0, n)})}" for n in (256, 512)]
    refused("different models", "quantize", "in.gguf", "out.gguf", "Q4_0", *flags)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (
            {"blk.0.ffn_gate_inp.weight": importance(0, 512)},
            "512 weights, but the tensor needs 256",
        ),
        ({"blk.0.ffn_up.weight": importance(0, 128)}, "128 weights, but the tensor needs 256"),
        ({"blk.1.attn_k.weight": importance(0)}, "layer 1, but the model's last is 0"),
    ],
)
@pytest.mark.parametrize("preset", ["F16", "Q4_0"])
def test_entries_that_show_another_model_are_refused(refused, quantmill, extra, cause, preset):
    write_model("in.gguf", layers(1, "attn_k", "ffn_up", "ffn_gate_inp"))
    imatrix = write_imatrix("im.gguf", {NAME: importance(0)} | extra)
    words = ["quantize", "--imatrix", imatrix, "in.gguf", "out.gguf", preset]
    refused(cause, *words)
    assert cause in quantmill(*words, "--force").stderr


def test_the_entries_of_a_dropped_prediction_layer_pass(bytes_with):
    write_model("in.gguf", layers(1, "attn_k"))
    extra = {f"blk.1.{kind}.weight": importance(1) for kind in ("attn_k", "nextn.eh_proj")}
    assert bytes_with({NAME: importance(0)} | extra) == bytes_with({NAME: importance(0)})
