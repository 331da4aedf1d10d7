"""The faults of llama-quantize and llama-gguf-split b9222, F1 to F12, each done right."""

from pathlib import Path

import numpy as np
import pytest
from model_files import (
    keys_of,
    layers,
    tensors_of,
    types_of,
    weights,
    write_imatrix,
    write_model,
)


def test_f1_pruning_keeps_the_right_weights_and_mends_the_metadata(quantmill):
    source = layers(4, "ffn_up")
    keys = {"block_count": 4, "leading_dense_block_count": 2, "nextn_predict_layers": 1}
    keys |= {"attention.head_count_kv": [5, 6, 7, 8], "rope.dimension_sections": [1, 2, 3, 4]}
    write_model("in.gguf", source, {f"llama.{key}": value for key, value in keys.items()})
    result = quantmill("quantize", "in.gguf", "out.gguf", "COPY", "--prune-layers", "0, 2,9")
    assert "no layer 9" in result.stderr
    out = tensors_of("out.gguf")
    assert list(out) == ["blk.0.ffn_up.weight", "blk.1.ffn_up.weight"]
    for new, old in enumerate((1, 3)):
        kept = out[f"blk.{new}.ffn_up.weight"].data
        np.testing.assert_array_equal(kept, source[f"blk.{old}.ffn_up.weight"])
    assert [keys_of("out.gguf")[f"llama.{key}"][1] for key in keys] == [
        2,
        1,
        1,
        [6, 8],
        [1, 2, 3, 4],
    ]


def test_f1_patterns_see_new_names_and_the_imatrix_old_ones(plan):
    write_model("in.gguf", layers(2, "ffn_up"))
    write_imatrix("i.gguf", {"blk.1.ffn_up.weight": [1] * 256})
    flags = ["--prune-layers", "0", "--imatrix", "i.gguf", "--tensor-type", "blk.0=IQ2_XS"]
    assert plan("in.gguf", "Q4_0", *flags)["types"] == {"blk.0.ffn_up.weight": "IQ2_XS"}


def test_f1_a_shard_that_pruning_empties_is_left_out(quantmill):
    quantmill("split", "--split-max-tensors", 1, write_model("in.gguf", layers(3, "ffn_up")), "in")
    flags = ["--keep-split", "--prune-layers", "1"]
    quantmill("quantize", *flags, "in-00001-of-00003.gguf", "out.gguf", "Q8_0")
    assert types_of("out-00002-of-00002.gguf") == {"blk.1.ffn_up.weight": "Q8_0"}


@pytest.mark.parametrize("alignment", [8, 64, 4096])
def test_f2_other_alignments_are_padded_right(quantmill, alignment):
    source = layers(3, "odd", shape=(3, 7))
    write_model("in.gguf", source, alignment=alignment)
    quantmill("quantize", "in.gguf", "out.gguf", "F32")
    quantmill("split", "--split-max-tensors", 2, "in.gguf", "out")
    shards = tensors_of("out-00001-of-00002.gguf") | tensors_of("out-00002-of-00002.gguf")
    for name, tensor in tensors_of("out.gguf").items():
        assert tensor.data_offset % max(alignment, 32) == 0
        np.testing.assert_array_equal(tensor.data, source[name])
        np.testing.assert_array_equal(shards[name].data, source[name])


def test_f3_split_and_merge_check_their_input(quantmill, refused):
    write_model("in.gguf", layers(6, "ffn_up"))
    quantmill("split", "--split-max-tensors", 2, "in.gguf", "in")
    first, second, third = sorted(Path().glob("in-*"))
    quantmill("split", second, "again")
    assert len(tensors_of("again-00001-of-00001.gguf")) == 6
    refused("from 1 to", "split", "--split-max-tensors", 0, "in.gguf", "out")
    refused("no such folder", "split", "in.gguf", "absent/out")

    whole = second.read_bytes()
    second.write_bytes(third.read_bytes())
    refused(second.name, "merge", first, "out.gguf")
    second.write_bytes(whole[:-100])
    refused(second.name, "merge", first, "out.gguf")
    Path("cut.gguf").write_bytes(Path("in.gguf").read_bytes()[:-100])
    refused("cut.gguf", "split", "cut.gguf", "out")


def test_f4_neither_a_pattern_nor_the_order_changes_other_layers(plan):
    tensors = layers(16, "attn_v", "ffn_down")
    write_model("in.gguf", dict(reversed(tensors.items())), {"llama.block_count": 16})
    usual = plan("in.gguf", "Q4_K_M")["types"]
    assert set(usual.values()) == {"Q4_K", "Q6_K"}
    assert plan("in.gguf", "Q4_K_M", "--keep-split")["types"] == usual
    changed = plan("in.gguf", "Q4_K_M", "--tensor-type", r"blk\.0\.=Q8_0")["types"]
    assert changed == usual | {"blk.0.attn_v.weight": "Q8_0", "blk.0.ffn_down.weight": "Q8_0"}


def test_f5_nothing_aborts_halfway(quantmill, refused):
    shapes = {"token_embd": (8, 256), "output": (8, 96), "odd": (8, 96), "four": (2, 2, 8, 256)}
    tensors = {f"{name}.weight": weights(name, *shape) for name, shape in shapes.items()}
    write_model("in.gguf", tensors | layers(1, "ffn_up"))
    flags = ["--imatrix", write_imatrix("i.gguf", {"blk.0.ffn_up.weight": [1] * 256}), "--pure"]
    quantmill("quantize", *flags, "--output-tensor-type", "Q6_K", "in.gguf", "out.gguf", "IQ2_XXS")
    assert types_of("out.gguf") == {
        "four.weight": "F16",
        "odd.weight": "IQ4_NL",
        "output.weight": "Q8_0",
        "token_embd.weight": "Q2_K",
        "blk.0.ffn_up.weight": "IQ2_XXS",
    }
    for name in ("Q8_1", "Q8_K", "I8", "F64"):
        refused(f"cannot use {name}", "quantize", "in.gguf", "Q4_0", f"--tensor-type=odd={name}")


@pytest.mark.parametrize("words", ["F32", "F16", "BF16", "Q4_0 --pure"])
def test_f6_patterns_apply_under_every_preset(plan, llama, words):
    types = plan(llama, *words.split(), "--tensor-type", "ffn_up=Q8_0")["types"]
    assert (types["blk.0.ffn_up.weight"], types["output.weight"]) == ("Q8_0", words.split()[0])


def test_f7_checks_come_first_and_a_failure_spares_the_earlier_output(quantmill, refused):
    """test_imatrix_input.py has the other faults of an imatrix."""
    tensors = layers(2, "ffn_up")
    quantmill("quantize", write_model("in.gguf", tensors), "out.gguf", "Q4_0")
    refused("--imatrix", "quantize", "in.gguf", "out.gguf", "IQ2_XS")
    refused("--allow-requantize", "quantize", "out.gguf", "again.gguf", "Q3_K")
    tensors["blk.1.ffn_up.weight"][0, 0] = np.nan
    write_model("in.gguf", tensors)
    refused("NaN", "quantize", "in.gguf", "out.gguf", "Q8_0", when_planning=False)


def test_f8_values_are_not_altered(quantmill, refused):
    write_model("in.gguf", layers(1, "a", "7"), {"count": 1})
    flags = ["--tensor-type", r"0\.\D\.=Q8_0", "--override-kv", "minus=int:-1"]
    quantmill("quantize", "in.gguf", "o", "Q4_0", *flags, "--override-kv", "big=int:4294967296")
    assert types_of("o") == {"blk.0.7.weight": "Q4_0", "blk.0.a.weight": "Q8_0"}
    assert (keys_of("o")["minus"], keys_of("o")["big"]) == (("INT32", -1), ("UINT64", 2**32))
    for override in ("new=int:many", "new=int:1.5", "count=int:-1", "new=float:1e99"):
        refused("is no value of type", "quantize", "in.gguf", "Q4_0", "--override-kv", override)


def test_f9_words_are_read_whole(plan, llama, skeleton):
    assert plan(llama, "8b.gguf", "Q4_0")["files"][0]["path"] == "8b.gguf"
    assert plan(llama, "o.gguf", "Q4_0", 2, "--pure")["types"]["output.weight"] == "Q4_0"
    first, _ = plan(skeleton("llama-3.2-1b"), "o.gguf", "BF16", "--split-max-size", "1.9G")["files"]
    assert 1.85e9 < first["bytes"] <= 1.9e9
    (file,) = plan(llama, "a.gguf.b", "Q4_0", "--keep-split")["files"]
    assert file["path"] == "a.gguf.b-00001-of-00001.gguf"


def test_f10_metadata_stays_true(quantmill):
    write_model("in.gguf", layers(1, "ffn_up"))
    quantmill("quantize", "in.gguf", "copy.gguf", "COPY")
    assert "general.file_type" not in keys_of("copy.gguf")
    write_imatrix("i.gguf", {"blk.0.ffn_up.weight": [1] * 256})
    quantmill("quantize", "--imatrix", "i.gguf", "in.gguf", "q8.gguf", "Q8_0")
    quantmill("quantize", "q8.gguf", "./", "Q4_0,COPY")
    assert not [key for key in keys_of("q8-Q4_0.gguf") if key.startswith("quantize.imatrix.")]
    assert keys_of("q8-COPY.gguf") == keys_of("q8.gguf")


def test_f11_an_odd_row_and_a_large_first_tensor_pass(quantmill):
    write_model("in.gguf", layers(1, "large", shape=(64, 256)) | layers(1, "odd", shape=(2, 40)))
    quantmill("quantize", "in.gguf", "out.gguf", "Q8_0")
    assert list(types_of("out.gguf").values()) == ["Q8_0", "F16"]
    quantmill("split", "--split-max-size", "1k", "in.gguf", "out")
    assert list(tensors_of("out-00001-of-00002.gguf")) == ["blk.0.large.weight"]


def test_f12_an_unknown_architecture_follows_the_same_rules(quantmill, plan, llama):
    tensors = {name: weights(name, 2, 256) for name, t in types_of(llama).items() if t != "F32"}
    quantmill("quantize", write_model("in.gguf", tensors, arch="novel"), "out.gguf", "Q4_K_M")
    assert types_of("out.gguf").items() <= plan(llama, "Q4_K_M")["types"].items()
