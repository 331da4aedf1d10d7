"""--imatrix."""

from pathlib import Path

import numpy as np
import pytest
from model_files import keys_of, layers, tensors_of, values_of, write_imatrix, write_model

NAME = "blk.0.ffn_up.weight"


@pytest.mark.parametrize("ending", ["gguf", "dat"])
def test_llama_imatrix_files_are_read_with_their_unreached_experts(plan, moe, data_dir, ending):
    result = plan(moe, "IQ2_XS", "--imatrix", data_dir / f"imatrix/tiny-moe.imatrix.{ending}")
    weighted = [tensor["name"] for tensor in result["tensors"] if tensor["importance"]]
    assert len(weighted) == 15  # All 17 entries but the routers'.
    assert result["reasons"]["blk.0.ffn_up_exps.weight"].endswith("never reached expert 6")
    assert result["reasons"]["blk.1.ffn_down_exps.weight"].endswith("never reached expert 4")
    assert "(1 of 8)" in result["warnings"][0]


def test_each_expert_gets_its_own_weights(quantmill):
    """Twenty rows are no multiple of what is encoded at once, so a mix-up would show."""
    stack = layers(1, "ffn_up", shape=(3, 20, 256))[NAME]
    importance = np.random.default_rng(1).lognormal(0, 2, (3, 256))

    def quantized(values, entry):
        write_model("in.gguf", {NAME: values})
        flags = [] if entry is None else ["--imatrix", write_imatrix("i.gguf", {NAME: entry})]
        quantmill("quantize", *flags, "in.gguf", "out.gguf", "Q3_K_S")
        return values_of(tensors_of("out.gguf")[NAME])

    together = quantized(stack, importance)
    for expert in range(3):
        np.testing.assert_array_equal(
            together[expert], quantized(stack[expert], importance[expert])
        )
    errors = [
        (importance[:, None] * (y - stack) ** 2).sum() for y in (together, quantized(stack, None))
    ]
    assert errors[0] < 0.8 * errors[1]


def test_columns_that_look_idle_after_few_tokens_are_not_given_up(quantmill):
    rows = layers(1, "ffn_up", shape=(128, 256))[NAME]
    idle = np.arange(256) % 4 == 0
    write_model("in.gguf", {NAME: np.stack([rows] * 4)})
    write_imatrix("i.gguf", {NAME: [np.where(idle, 1 / 1024, 1)] * 4}, tokens=[4, 256, 4096, 2**20])
    quantmill("quantize", "--imatrix", "i.gguf", "in.gguf", "out.gguf", "Q3_K_S")
    errors = (values_of(tensors_of("out.gguf")[NAME]) - rows) ** 2
    few, some, enough, many = errors[..., idle].mean((1, 2)) / errors[..., ~idle].mean((1, 2))
    assert few < 1.1 < some < 0.7 * enough
    assert enough == many


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({NAME: [1] * 255 + [-1]}, "has a negative weight"),
        ({NAME: [1] * 255 + [np.nan]}, "has a NaN or infinite weight"),
        ({NAME: [1] * 128}, "has 128 weights, but the tensor needs 256"),
        ({"other.weight": [1] * 256}, "matches no tensor"),
        ({}, "it has no entries"),
    ],
)
def test_a_bad_imatrix_is_refused_in_the_plan(refused, entries, cause):
    write_model("in.gguf", layers(1, "ffn_up"))
    refused(cause, "quantize", "in.gguf", "Q4_K_M", "--imatrix", write_imatrix("i.gguf", entries))


def test_a_file_that_is_no_imatrix_is_refused(refused, llama, data_dir):
    args = ["quantize", llama, "out.gguf", "Q4_K_M", "--imatrix"]
    refused("absent: No such file", *args, "absent")
    refused("this is no imatrix", *args, llama)
    refused("calibration.txt: this is no imatrix", *args, data_dir / "imatrix/calibration.txt")
    for ending in ("gguf", "dat"):
        whole = (data_dir / f"imatrix/tiny-llama.imatrix.{ending}").read_bytes()
        Path("cut").write_bytes(whole[:9000])
        refused("quantmill: cut: ", *args, "cut")


@pytest.mark.parametrize(
    ("preset", "safer"), [("IQ2_XXS", "Q2_K"), ("IQ3_XXS", "IQ3_S"), ("Q2_K_S", "Q3_K")]
)
def test_a_tensor_without_an_entry_gets_a_safer_type(plan, preset, safer):
    write_model("in.gguf", layers(3, "ffn_up"))
    write_imatrix("i.gguf", {NAME: [1] * 256, "blk.1.ffn_up.weight": [0] * 256})
    result = plan("in.gguf", preset, "--imatrix", "i.gguf")
    assert list(result["types"].values()) == [preset.replace("K_S", "K"), safer, safer]
    assert "needs an imatrix entry" in result["reasons"]["blk.2.ffn_up.weight"]
    assert "safer type: blk.1.ffn_up.weight, blk.2.ffn_up.weight" in result["warnings"][0]


def test_entries_can_be_included_or_excluded(plan):
    write_model("in.gguf", layers(1, "ffn_up", "ffn_down"))
    write_imatrix("i.gguf", {NAME: [1] * 256, "blk.0.ffn_down.weight": [-1] * 256})
    args = ["in.gguf", "Q4_0", "--imatrix", "i.gguf"]
    for flags in (["--include-weights", "ffn_up"], ["--exclude-weights", "down"]):
        assert [tensor["importance"] for tensor in plan(*args, *flags)["tensors"]] == [False, True]
    assert "the run has none" in plan(*args, "--exclude-weights", "ffn")["warnings"][0]


@pytest.mark.parametrize("dataset", ["/home/me/wiki.txt", r"C:\Users\me\wiki.txt"])
def test_no_folder_name_is_written(quantmill, tmp_path, dataset):
    imatrix = write_imatrix(tmp_path / "i.gguf", {NAME: [1] * 256}, dataset)
    source = write_model(tmp_path / "in.gguf", layers(1, "ffn_up"))
    quantmill("quantize", "--imatrix", imatrix, source, tmp_path / "out.gguf", "Q4_0")
    keys = keys_of("out.gguf")
    assert keys["quantize.imatrix.file"][1] == "i.gguf"
    assert keys["quantize.imatrix.dataset"][1] == "wiki.txt"
    assert tmp_path.name.encode() not in Path("out.gguf").read_bytes()
