"""info, verify and diff, against gguf-py, numpy and llama.cpp."""

import json
import re

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Type
from model_files import write_model


@pytest.fixture
def write(tmp_path):
    """write("a", {"name": array or (type, bytes)}, key=value): a model written by gguf-py."""

    return lambda name, tensors, **keys: write_model(
        tmp_path / f"{name}.gguf", tensors, keys, "llama"
    )


@pytest.fixture
def report(quantmill):
    """The JSON that a command prints."""
    return lambda command, *args, status=0: json.loads(
        quantmill(command, "--json", *args, status=status).stdout
    )


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def blocks(values, dtype):
    return dtype, gguf.quantize(values, dtype)


def type_name(field):
    names = [kind.name.lower() for kind in field.types]
    short = re.sub(r"^(u|i|f)[a-z]+(\d+)$", r"\1\2", names[-1])
    return short + "[]" * (len(names) - 1)


@pytest.mark.parametrize("name", ["bert-bge", "gpt-2", "llama-spm"])
def test_real_files_have_the_metadata_that_gguf_py_reads(report, shared_data, name):
    path = shared_data(f"real/ggml-vocab-{name}.gguf")
    fields = [f for f in gguf.GGUFReader(path).fields.values() if not f.name.startswith("GGUF.")]
    ours = report("info", "--full", path)["metadata"]
    assert [(entry["key"], entry["type"], entry["value"]) for entry in ours] == [
        (field.name, type_name(field), field.contents()) for field in fields
    ]


def test_info_places_and_counts_tensors_as_gguf_py_does(report, odd_files):
    path = odd_files / "blocks.gguf"
    theirs = gguf.GGUFReader(path).tensors
    info = report("info", path)
    assert [
        (t["name"], t["type"], t["shape"], t["bytes"], t["offset"]) for t in info["tensors"]
    ] == [
        (t.name, t.tensor_type.name, t.shape[::-1].tolist(), t.n_bytes, t.data_offset)
        for t in theirs
    ]
    assert info["file_bytes"] == path.stat().st_size
    assert info["total"]["weights"] == sum(t.n_elements for t in theirs)
    bits = {group["name"]: group["bits_per_weight"] for group in info["by_type"] + info["by_role"]}
    assert (bits["F16"], bits["Q4_K"], bits["value"], bits["key"]) == (16, 4.5, 4.5, 8.5)
    assert sum(group["bytes"] for group in info["by_role"]) == sum(t.n_bytes for t in theirs)


def test_info_follows_shards_unless_told_not_to(report, odd_files):
    whole = report("info", odd_files / "set/tiny-00002-of-00003.gguf")
    assert [shard["tensors"] for shard in whole["shards"]] == [4, 4, 5]
    alone = report(
        "info", "--shard", "--summary", odd_files / "set-with-hole/tiny-00003-of-00003.gguf"
    )
    assert alone["total"]["tensors"] == 5
    assert "tensors" not in alone


def test_info_shortens_long_arrays(quantmill, report, write):
    path = write("m", {}, numbers=list(range(1000)), odd=[float("nan"), float("-inf")])
    assert "[0, 1, 2, 3, 4, 5, 6, 7, ...] (1000 items)" in quantmill("info", path).stdout
    assert "998, 999]" in quantmill("info", "--full", path).stdout
    _, numbers, odd = report("info", path)["metadata"]
    assert (numbers["count"], numbers["shortened"], len(numbers["value"])) == (1000, True, 8)
    assert (odd["shortened"], odd["value"]) == (False, ["nan", "-inf"])


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_no_control_character_reaches_the_terminal(quantmill, write, flags):
    evil = "\x1b[2J\x07\r\x9b\x7f\u202e"
    bad = np.full((2, 2), np.nan, np.float32)
    first = write(evil, {evil: bad, evil * 9: bad}, **{evil: [evil], "general.name": evil})
    second = write("other", {evil: noise(2, 2)})
    for words in (["info"], ["verify"], ["hash"], ["diff", second]):
        result = quantmill(*words, *flags, first, status=None)
        assert "[2J" in result.stdout
        assert re.fullmatch("[ -~\n]*", result.stdout + result.stderr), words


def test_verify_places_what_is_not_finite(report, write):
    wide = noise(1100, 1024).astype(np.float16)
    wide[1050, 7], wide[1090, 0] = np.inf, np.nan
    dtype, packed = blocks(noise(4, 64), Type.Q8_0)
    packed[2, 34:36] = [0x00, 0x7E]
    result = report("verify", write("m", {"wide": wide, "packed": (dtype, packed)}), status=1)
    assert not result["ok"]
    assert re.fullmatch('.*"wide" has a value .* row 1050 at column 7', result["errors"][0])
    assert re.fullmatch('.*"packed" has a scale .* row 2 at column 32', result["errors"][1])


def test_verify_finds_zero_matrices_in_any_encoding(report, write):
    zeros = np.zeros((64, 64), np.float32)
    almost = np.zeros((1100, 1024), np.float16)
    almost[-1, -1] = 1
    stack = noise(4, 8, 64)
    stack[2] = 0
    tensors = {
        "plain.weight": -zeros,
        "packed.weight": blocks(zeros, Type.Q4_0),
        "almost.weight": almost,
        "a.bias": zeros,
        "norm.weight": zeros[0],
        "a.weight.lora_b": zeros,
        "blk.0.ffn_up_exps.weight": stack,
    }
    result = report("verify", write("m", tensors), status=1)
    assert result["errors"] == [f'tensor "{name}" is all zeros' for name in list(tensors)[:2]]
    assert re.fullmatch(".*exps.* 1 of its 4 matrices, first in number 2", *result["warnings"])


def test_verify_reports_a_refusal_in_json_too(report, odd_files):
    result = report("verify", odd_files / "set-with-hole/tiny-00001-of-00003.gguf", status=1)
    assert not result["ok"]
    assert "00002-of-00003" in result["errors"][0]


@pytest.mark.parametrize(
    "name",
    [
        "clean",
        "v1",
        "v2",
        "big-endian",
        "align-8",
        "align-64",
        "gaps",
        "data-reversed",
        "trailing-bytes",
        "no-metadata",
        "nested-arrays",
        "5-d",
        "long-name",
        "zero-elements",
    ],
)
def test_verify_warns_exactly_where_llama_cpp_does_not_load(report, peer, odd_files, name):
    path = odd_files / f"{name}.gguf"
    flags = ["-p", "a", "-n", "1", "-t", "1", "-no-cnv", "--no-warmup", "--no-repack"]
    loaded = peer("llama-completion", "-m", path, *flags, status=None).returncode == 0
    assert loaded == (not report("verify", path)["warnings"])


def test_diff_measures_as_numpy_does_and_puts_the_worst_first(report, write):
    types = {"fine": Type.Q8_0, "same": Type.F32, "coarse": Type.Q4_0}
    values = {"fine": noise(1100, 1024), "same": noise(3), "coarse": noise(2, 5, 96)}
    packed = {name: blocks(values[name], dtype) for name, dtype in types.items()}
    paths = write("a", values), write("b", packed)
    result = report("diff", *paths)
    assert [pair["name"] for pair in result["tensors"]] == ["coarse", "fine", "same"]
    for pair in result["tensors"]:
        original = values[pair["name"]].astype(np.float64)
        error = original - gguf.dequantize(*reversed(packed[pair["name"]]))
        relative = np.linalg.norm(error) / np.linalg.norm(original)
        assert pair["relative_error"] == pytest.approx(relative, rel=1e-5)
        assert pair["max_error"] == pytest.approx(np.abs(error).max())
        assert pair["identical"] == (pair["name"] == "same")
    assert report("diff", "--threads", 1, *paths) == result


def test_diff_lists_keys_and_tensors_that_do_not_match(quantmill, report, write):
    first = {"gone": noise(2), "turned": noise(2, 3), "flat": noise(4).reshape(1, 4)}
    second = {"new": noise(2), "turned": noise(3, 2), "flat": noise(4)}
    paths = (
        write("a", first, kept=1, typed=1, dropped="x", late=[0] * 50),
        write("b", second, kept=1, typed=1.0, added=True, late=[0] * 49 + [1]),
    )
    result = report("diff", *paths)
    sides = [(e["key"], bool(e["a"]), bool(e["b"])) for e in result["metadata"]]
    assert sides == [("typed", 1, 1), ("dropped", 1, 0), ("late", 1, 1), ("added", 0, 1)]
    sides = [(e["name"], bool(e["a"]), bool(e["b"])) for e in result["unmatched"]]
    assert sides == [("gone", 1, 0), ("turned", 1, 1), ("new", 0, 1)]
    assert "differs from item 49" in quantmill("diff", *paths).stdout


def test_diff_is_not_blinded_by_nan_or_by_rounding_to_floats(report, write):
    before = np.array([np.nan, np.inf, 1, 3, 4], np.float32)
    after = np.array([np.nan, np.inf, np.nan, 3, 5], np.float32)
    large = np.array([2**40], np.int64)
    paths = write("a", {"i": large, "f": before}), write("b", {"i": large + 1, "f": after})
    floats, integers = report("diff", *paths)["tensors"]
    assert (floats["not_finite"], floats["relative_error"]) == (1, pytest.approx(0.2))
    assert not integers["identical"]


def test_diff_applies_the_scale_beside_a_weight(report, write):
    values = noise(3, 5, 1000)
    scales = np.array([2, 4, 0.5], np.float32)
    scaled = {"x.weight": values / scales[:, None, None], "x.scale": scales}
    result = report("diff", write("a", {"x.weight": values}), write("b", scaled))
    assert (result["tensors"][0]["identical"], result["relative_error"]) == (False, 0)


@pytest.mark.parametrize("name", ["big-endian.gguf", "v1.gguf", "set/tiny-00003-of-00003.gguf"])
def test_diff_sees_through_storage(quantmill, odd_files, name):
    assert "are identical" in quantmill("diff", odd_files / "clean.gguf", odd_files / name).stdout
