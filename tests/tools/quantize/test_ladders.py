"""Several presets and targets in one pass, their names, and what each file records."""

import json
from pathlib import Path

import numpy as np
import pytest
from companions import NAME, correlated_inputs, write_calibration
from model_files import (
    contents,
    keys_of,
    layers,
    relative_error,
    tensors_of,
    types_of,
    values_of,
    weights,
    write_imatrix,
    write_model,
)


def record_of(path):
    prefix = "quantize.quantmill."
    return {k.removeprefix(prefix): v for k, (_, v) in keys_of(path).items() if prefix in k}


def names_of(result):
    return [Path(file["path"]).name for file in result["files"]]


def test_each_rung_is_what_it_would_be_alone(quantmill, llama):
    rungs = {
        "Q8_0": ["Q8_0"],
        "Q4_K_L": ["Q4_K_L"],
        "4.25bpw": ["--target-bpw", 4.25],
        "6bpw": ["--target-bpw", 6],
        "quant-1.2MB": ["--target-size", "1200k"],
        "quant-1GiB-ctx2048": ["--target-memory", "1GiB", "--ctx", 2048],
    }
    for folder in "ladder", "alone":
        Path(folder).mkdir()
    targets = ["--target-bpw", "4.25,6", "--target-size", "1.2M", *rungs["quant-1GiB-ctx2048"]]
    result = quantmill("quantize", "--json", llama, "ladder/", "Q8_0,Q4_K_L", *targets)
    result = json.loads(result.stdout)
    assert names_of(result) == [f"tiny-llama-{label}.gguf" for label in rungs]
    assert result["run"]["bytes_read"] <= llama.stat().st_size
    for words in rungs.values():
        quantmill("quantize", llama, "alone/", *words)
    assert contents(Path("ladder")) == contents(Path("alone"))


@pytest.mark.parametrize(
    ("size", "label"),
    [
        ("500M", "500MB"),
        ("7.5 g", "7.5GB"),
        ("8192Mi", "8GiB"),
        ("1.9GiB", "1.9GiB"),
        ("1234567", "1234567bytes"),
    ],
)
def test_a_size_does_not_read_as_parameters(plan, llama, size, label):
    assert names_of(plan(llama, "./", "--target-size", size)) == [f"tiny-llama-quant-{label}.gguf"]


def test_another_cache_is_another_name(plan, llama):
    result = plan(llama, "./", "--target-memory", "1G", "--ctx", 512, "--cache-type", "q8_0")
    assert names_of(result) == ["tiny-llama-quant-1GB-ctx512-kvq80.gguf"]


def test_repeats_count_once_and_a_folder_needs_no_slash(plan, llama):
    Path("out").mkdir()
    result = plan(llama, "out", "q4_k,Q4_K_M", 1, "--target-bpw", "5, 5.0", "--target-bpw", 7)
    assert names_of(result) == [f"tiny-llama-{x}.gguf" for x in ("Q4_K_M", "5bpw", "7bpw")]
    assert [file.get("target") for file in result["files"]][:2] == [None, "5 bits per weight"]


def test_options_reach_the_rungs_that_they_are_for(plan, llama):
    result = plan(llama, "./", "Q4_0", "--pure", "--target-bpw", 9, "--allow-types", "Q8_0")
    types = {(t["file"], t["type"]) for t in result["tensors"] if len(t["shape"]) > 1}
    assert types == {(0, "Q4_0"), (1, "Q8_0")}


def test_what_is_no_ladder(refused, llama):
    refused("several models need a folder", "quantize", llama, "m.gguf", "--target-bpw", "5,6")
    refused("or give a folder", "quantize", llama, "m.gguf", "Q8_0", "--target-bpw", 5)
    refused('"x" is not a number', "quantize", llama, "./", "--target-bpw", "5,x")
    refused('"," is not a size', "quantize", llama, "./", "--target-size", ",")
    refused("cannot be met", "quantize", llama, "./", "Q8_0", "--target-bpw", "6,0.5")


@pytest.mark.parametrize("model", ["llama", "tied"])
@pytest.mark.parametrize(
    ("name", "base"),
    [
        ("Q2_K_L", "Q2_K"),
        ("Q3_K_XL", "Q3_K_L"),
        ("Q4_K_L", "Q4_K_M"),
        ("q4_k_xl", "Q4_K_M"),
        ("Q5_K_L", "Q5_K_M"),
        ("Q6_K_L", "Q6_K"),
    ],
)
def test_large_presets_are_what_publishers_make(quantmill, peer, llama, model, name, base):
    source = llama
    if model == "tied":
        source = "tied.gguf"
        kept = {n: values_of(t) for n, t in tensors_of(llama).items() if n != "output.weight"}
        keys = {k: v for k, (_, v) in keys_of(llama).items() if k.startswith("llama.")}
        write_model(source, kept, keys)
    quantmill("quantize", "--effort", "fast", source, "ours.gguf", name)
    ends = ["--output-tensor-type", "q8_0", "--token-embedding-type", "q8_0"]
    peer("llama-quantize", *ends, source, "theirs.gguf", base, 1)
    assert types_of("ours.gguf") == types_of("theirs.gguf")
    assert keys_of("ours.gguf")["general.file_type"] == keys_of("theirs.gguf")["general.file_type"]


def test_a_flag_overrules_a_large_preset(plan, llama):
    types = plan(llama, "Q4_K_L", "--output-tensor-type", "Q5_K")["types"]
    assert (types["output.weight"], types["token_embd.weight"]) == ("Q5_K", "Q8_0")


def test_like_warnings_are_one(plan):
    write_model("in.gguf", layers(4, "attn_v", "ffn_up", "ffn_down", shape=(8, 96)))
    write_imatrix("imatrix.gguf", {"blk.0.attn_v.weight": np.ones(96)})
    words = ["in.gguf", "./", "F16,Q6_K,Q4_K_M,Q3_K_S", "--imatrix", "imatrix.gguf"]
    fallbacks, entries = plan(*words, "--target-bpw", 6)["warnings"]
    assert "(30%) larger in Q6_K, " in fallbacks
    assert "(31%) larger in Q3_K_S: blk.0.attn_v.weight, " in fallbacks
    assert fallbacks.endswith(
        "9 more; --target-size or --target-bpw chooses among the types that fit"
    )
    assert entries.startswith("Q6_K, Q4_K_M, Q3_K_S, 6bpw: the imatrix has no entry for blk.0.")


def test_a_file_records_how_it_was_made(quantmill, llama):
    version = quantmill("--version").stdout.split()[1]
    plain = {"version": version, "effort": "normal", "feedback": False}
    memory = {"target_memory": 10**9, "ctx": 99, "cache_type": "F16"}
    for words, record in [
        (["Q4_K_L", "--effort", "fast"], {"preset": "Q4_K_L", "effort": "fast"}),
        (["--target-bpw", 4.25], {"target_bpw": 4.25}),
        (["--target-memory", "1G", "--ctx", 99], memory),
        (["--target-size", "2MiB"], {"target_size": 2**21}),
    ]:
        quantmill("quantize", "--force", llama, "m.gguf", *words)
        assert record_of("m.gguf") == plain | record
    # A copy is still that quant, and anything else is not.
    for preset, record in [
        ("COPY", record_of("m.gguf")),
        ("F16", {}),
        ("Q4_0", plain | {"preset": "Q4_0"}),
    ]:
        quantmill("quantize", "--allow-requantize", "m.gguf", f"{preset}.gguf", preset)
        assert record_of(f"{preset}.gguf") == record


def test_feedback_is_recorded_only_where_it_was_used(quantmill):
    write_model("in.gguf", {NAME: weights(NAME, 16, 256)})
    write_calibration("c.gguf", correlated_inputs(0, 1024, 256))
    words = ["quantize", "--imatrix", "c.gguf", "in.gguf", "m.gguf", "Q4_K_S"]
    quantmill(*words)
    assert record_of("m.gguf")["feedback"] is True
    Path("c.feedback.gguf").unlink()
    quantmill(*words)
    assert record_of("m.gguf")["feedback"] is False


def test_json_has_each_tensors_error_and_share(quantmill, llama):
    result = quantmill("quantize", "--json", llama, "./", "Q3_K_M,COPY", "--target-bpw", 5)
    result = json.loads(result.stdout)
    originals = tensors_of(llama)
    for index, file in enumerate(result["files"]):
        tensors = [tensor for tensor in result["tensors"] if tensor["file"] == index]
        written = tensors_of(file["path"])
        assert sum(t["loss_share"] for t in tensors) == pytest.approx(int(file["preset"] != "COPY"))
        for tensor in tensors:
            name = tensor["name"]
            if not tensor["importance"]:
                real = relative_error(values_of(written[name]), values_of(originals[name]))
                assert tensor["weighted_error"] == pytest.approx(real, rel=0.1)
            if "expected loss" in tensor["reason"]:
                assert f": {100 * tensor['loss_share']:.2f}% of" in tensor["reason"]


def test_the_error_is_weighted(plan):
    values = weights(NAME, 16, 256)
    values[:, 128:] = 0
    values[:, 128::32] = 1  # These blocks are rounded exactly.
    write_model("in.gguf", {NAME: values})
    errors = []
    for loud in slice(0, 128), slice(128, 256):
        importance = np.full(256, 1e-4)
        importance[loud] = 1
        write_imatrix("imatrix.gguf", {NAME: importance})
        errors += [
            plan("--imatrix", "imatrix.gguf", "in.gguf", "Q4_0")["tensors"][0]["weighted_error"]
        ]
    assert errors[0] > 100 * errors[1] > 0


def test_a_dry_run_has_no_figures_for_nan(plan):
    write_model("in.gguf", {NAME: np.full((4, 256), np.nan, np.float16)} | layers(1, "ffn_up"))
    assert [t["loss_share"] for t in plan("in.gguf", "Q8_0")["tensors"]] == [None, 1]
