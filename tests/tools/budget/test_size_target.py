"""--target-size, --target-bpw and --allow-types."""

import itertools
import re
from pathlib import Path

import gguf
import numpy as np
import pytest
from model_files import (
    Type,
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
from paddings import smallest_size

KINDS = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
NEED_IMATRIX = {"IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS"}


def bits(type_name):
    values, size = gguf.GGML_QUANT_SIZES[Type[type_name]]
    return 8 * size / values


def mean_bits(result, part):
    return np.mean([bits(type_) for name, type_ in result["types"].items() if part in name])


def bits_per_weight(result):
    count = sum(np.prod(tensor["shape"]) for tensor in result["tensors"])
    return 8 * sum(tensor["bytes"] for tensor in result["tensors"]) / count


@pytest.fixture(scope="module")
def tensors():
    # At this size of weights the logits vary about as much as a real model's.
    names = ("token_embd.weight", "output.weight")
    ends = {name: weights(name, 64, 256, deviation=0.3) for name in names}
    norm = {"output_norm.weight": np.ones(256, np.float32)}
    return ends | norm | layers(4, *KINDS, shape=(16, 256))


@pytest.fixture(scope="module")
def model(tensors, tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("sized") / "m-F16.gguf", tensors)


@pytest.fixture(scope="module")
def imatrix(tensors, model):
    entries = {name: np.exp(weights(name, 256, deviation=1)) for name in tensors if "blk" in name}
    return write_imatrix(model.with_name("imatrix.gguf"), entries)


def test_rising_sizes_are_met_and_lose_less(quantmill, model, tensors, imatrix):
    errors = []
    for size in range(50_000, 150_000, 20_000):
        quantmill("quantize", "--imatrix", imatrix, "--target-size", size, model, "o.gguf")
        assert 0.99 * size <= Path("o.gguf").stat().st_size <= size
        made = tensors_of("o.gguf").items()
        errors.append(sum(relative_error(values_of(t), tensors[name]) for name, t in made))
    assert all(larger < smaller for smaller, larger in itertools.pairwise(errors))


def test_bits_per_weight_count_the_tensors_alone(plan, model):
    assert 4.2 * 0.99 <= bits_per_weight(plan("--target-bpw", 4.2, model)) <= 4.2


@pytest.mark.parametrize(
    "flags", [["--split-max-size", "9k"], ["--override-kv", "general.alignment=int:1024"]]
)
def test_shard_headers_and_padding_count(plan, model, flags):
    assert 118_000 <= plan("--target-size", "120k", *flags, model)["output_bytes"] <= 120_000


def test_the_smallest_size_is_named_and_can_be_had(quantmill, plan, refused, model):
    refused("--imatrix may allow less", "quantize", "--target-size", "1k", model, "o.gguf")
    least = smallest_size(quantmill, "quantize", model, "o.gguf")
    assert plan("--target-size", least, model)["output_bytes"] == least
    refused(str(least), "quantize", "--target-size", least - 1, model, "o.gguf")

    message = quantmill("quantize", "--target-bpw", 1, model, "o.gguf", status=1).stderr
    least = float(re.search(r"is ([\d.]+) bits per weight", message)[1])
    assert bits_per_weight(plan("--target-bpw", least, model)) == pytest.approx(least, abs=2e-3)


@pytest.mark.parametrize("flags", [("--target-size", "9T"), ("--target-bpw", "1e300")])
def test_a_budget_beyond_the_source_copies_it(plan, model, flags):
    result = plan(*flags, model)
    assert result["types"] == types_of(model)
    assert "no larger type" in result["warnings"][0]


def test_the_plan_is_the_same_for_all_threads_and_kernels(quantmill, model, imatrix):
    words = ("quantize", "--dry-run", "--imatrix", imatrix, "--target-bpw", 3.3, model)
    expected = quantmill(*words, "-t", 1).stdout
    assert quantmill(*words, "-t", 3).stdout == expected
    assert quantmill(*words, env={"QUANTMILL_ISA": "baseline"}).stdout == expected


def test_bits_go_to_the_roles_that_matter(plan, model):
    result = plan("--target-bpw", 4.5, model)
    assert mean_bits(result, "ffn_down") > mean_bits(result, "attn_q") + 0.5
    assert bits(result["types"]["output.weight"]) > bits(result["types"]["token_embd.weight"])


def test_a_tied_embedding_gets_the_precision_of_an_output(plan, model, tensors):
    tied = write_model("tied.gguf", {n: t for n, t in tensors.items() if n != "output.weight"})
    untied = plan("--target-bpw", 4.5, model)
    assert mean_bits(plan("--target-bpw", 4.5, tied), "embd") > mean_bits(untied, "embd")
    flags = ("--target-bpw", 4.5, "--output-tensor-type", "Q8_0")
    assert plan(*flags, tied)["types"]["token_embd.weight"] == "Q8_0"


def test_errors_are_measured_and_unknown_names_do(plan):
    tensors = layers(4, "plain", "spiky", shape=(16, 256))
    for name, values in tensors.items():
        if "spiky" in name:
            values[:, ::16] *= 12
    result = plan("--target-bpw", 4.4, write_model("m.gguf", tensors))
    assert mean_bits(result, "spiky") > mean_bits(result, "plain")


def test_a_sample_of_zeros_does_not_starve_its_tensor(plan, skeleton):
    result = plan("--target-size", "900M", skeleton("llama-3.2-1b"))
    assert 0.99 * 900e6 <= result["output_bytes"] <= 900e6


def test_coarse_types_are_only_for_tensors_with_importance(plan, model, imatrix):
    flags = ("--imatrix", imatrix, "--exclude-weights", "attn_q")
    types = plan("--target-bpw", 2.4, *flags, model)["types"]
    assert NEED_IMATRIX & set(types.values())
    assert not NEED_IMATRIX & {type_ for name, type_ in types.items() if "attn_q" in name}


def test_rules_win_over_the_budget_and_the_allowed_types(plan, model):
    flags = ("--tensor-type", "attn_q=Q8_0", "--allow-types", "q3_k,Q4_K", "--allow-types", "Q6_K")
    result = plan("--target-size", "100k", *flags, "--token-embedding-type", "Q5_0", model)
    assert 99_000 <= result["output_bytes"] <= 100_000
    assert mean_bits(result, "attn_q") == bits("Q8_0")
    chosen = {result["types"][n] for n, why in result["reasons"].items() if "--target-size" in why}
    assert chosen == {"Q3_K", "Q4_K", "Q6_K"}


def test_ragged_rows_get_the_best_type_that_fits(plan):
    tensors = layers(4, "ffn_up", shape=(16, 96)) | layers(1, "odd", shape=(4, 50))
    model = write_model("m.gguf", tensors)
    types = plan("--target-bpw", 4.9, model)["types"]
    assert types.pop("blk.0.odd.weight") == "F16"
    assert set(types.values()) == {"IQ4_NL"}
    result = plan("--target-bpw", 16, "--allow-types", "Q4_K", model)
    assert set(result["types"].values()) == {"F16"}
    assert "no type of --allow-types fits" in result["warnings"][0]


def test_values_that_a_type_cannot_hold_rule_it_out(plan):
    huge = {"a.weight": weights("a", 8, 256, deviation=1e12, dtype=np.float32)}
    assert plan("--target-bpw", 32, write_model("m.gguf", huge))["types"] == {"a.weight": "F32"}


def test_a_type_that_runners_cannot_use_is_not_kept(plan):
    model = write_model("m.gguf", {"a.weight": weights("a", 8, 256, dtype=np.float64)})
    assert plan("--target-bpw", 64, model)["types"] == {"a.weight": "F16"}


def test_a_quantized_source_needs_leave(quantmill, plan, refused, model):
    quantmill("quantize", "--pure", model, "q5.gguf", "Q5_0")
    refused("--allow-requantize", "quantize", "--target-bpw", 4, "q5.gguf", "o.gguf")
    assert bits_per_weight(plan("--target-bpw", 4, "--allow-requantize", "q5.gguf")) <= 4
    assert plan("--target-bpw", 8, "q5.gguf")["types"] == types_of("q5.gguf")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--target-size 1M o.gguf Q4_K_M", 'leave out "Q4_K_M"'),
        ("--target-size 1M Q4_K_M", 'leave out "Q4_K_M"'),
        ("--target-size 1X o.gguf", "is not a size"),
        ("--target-bpw 4,2 o.gguf", "several models need a folder"),
        ("--target-bpw 4x o.gguf", "is not a number"),
        ("--target-bpw nan o.gguf", "above zero"),
        ("--target-bpw 0 o.gguf", "above zero"),
        ("--target-bpw 4 --pure o.gguf", "--pure needs a preset"),
        ("--allow-types Q4_K o.gguf Q4_K_M", "needs --target-size"),
        ("--target-bpw 4 --allow-types Q4K_M o.gguf", "unknown type"),
        ("--target-bpw 4 --allow-types Q8_K o.gguf", "cannot use Q8_K"),
        ("--target-bpw 4 --allow-types , o.gguf", "names no type"),
        ("--target-bpw 4 --allow-types IQ2_XS o.gguf", "needs an imatrix entry"),
    ],
)
def test_refusals(refused, model, words, cause):
    refused(cause, "quantize", model, *words.split())


def test_not_finite_values_name_their_tensor(refused):
    model = write_model("m.gguf", {"a.weight": np.full((8, 256), np.nan, np.float16)})
    refused('"a.weight": a value is NaN', "quantize", "--target-bpw", 4, model, "o.gguf")


def test_names_of_outputs(plan, model):
    (file,) = plan("--target-size", "0.1M", model, "./", 1)["files"]
    assert file["path"] == "./m-quant-100kB.gguf"
    assert plan("--target-bpw", 4.2, model)["files"][0]["path"].endswith("/ggml-model-4.2bpw.gguf")


@pytest.mark.parametrize("shape", ["llama", "moe"])
def test_llama_cpp_runs_the_result(quantmill, peer, request, source_dir, shape):
    source = request.getfixturevalue(shape)
    flags = ("--imatrix", source.with_suffix(".imatrix.gguf"), "--target-bpw", 3)
    quantmill("quantize", *flags, source, "o.gguf")
    assert gguf.LlamaFileType(keys_of("o.gguf")["general.file_type"][1]).name.startswith("MOSTLY_")
    text = ("-f", source_dir / "LICENSE", "-c", 64, "--chunks", 1)
    peer("llama-perplexity", "-m", "o.gguf", *text, "-t", 1, "--fit", "off", "--check-tensors")
