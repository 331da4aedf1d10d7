"""Which type each tensor gets."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest
from model_files import Type, layers, tensors_of, types_of, weights, write_imatrix, write_model

TABLES = sorted((Path(__file__).parents[3] / "data/presets").glob("*.tsv"))


@pytest.mark.parametrize("table", TABLES, ids=lambda path: path.stem)
def test_plan_matches_llama_quantize(quantmill, skeleton, table):
    with table.open() as file:
        outcomes, _, *rows = csv.DictReader(file, delimiter="\t")
    model = skeleton(table.stem.removesuffix(".no-imatrix"))
    flags = [] if "no-imatrix" in table.stem else ["--imatrix", model.with_suffix(".imatrix.gguf")]
    command = ["quantize", "--dry-run", *flags, model, "./"]

    presets = [preset for preset, outcome in outcomes.items() if outcome == "ok"]
    if presets:
        text = quantmill(*command, ",".join(presets)).stdout
        cells = re.findall(r"^ *(\S+) +\[.*?\] +\S+ +(\S+)", text, re.MULTILINE)
        assert cells == [(row["tensor"], row[preset]) for preset in presets for row in rows]
    for preset in (preset for preset, outcome in outcomes.items() if outcome == "needs-imatrix"):
        assert "--imatrix" in quantmill(*command, preset, status=1).stderr


def test_rules_that_the_tables_do_not_reach_match_llama_quantize(plan, peer):
    """Falcon, and the depth at which its rules differ."""
    keys = {"block_count": 32, "context_length": 8, "embedding_length": 256}
    keys |= {"feed_forward_length": 256, "attention.head_count": 4, "attention.head_count_kv": 1}
    keys |= {"attention.layer_norm_epsilon": 1e-5}
    tensors = layers(32, "attn_qkv", "attn_output", "ffn_up", "ffn_down", shape=(2, 256))
    tensors |= {name: weights(name, 2, 256) for name in ("token_embd.weight", "output.weight")}
    write_model("in.gguf", tensors, {f"falcon.{k}": v for k, v in keys.items()}, "falcon")
    for preset in ("Q2_K", "Q3_K_M", "Q3_K_L", "Q4_K_S", "Q4_K_M", "Q5_K_M"):
        peer("llama-quantize", "in.gguf", "peer.gguf", preset, 1)
        assert plan("in.gguf", preset)["types"] == types_of("peer.gguf")


def test_rules_that_are_newer_than_b9222(plan, llama):
    q2 = plan(llama, "41")["types"]
    assert (q2["token_embd.weight"], q2["blk.0.ffn_up.weight"]) == ("Q4_K", "Q2_0")

    kept = layers(1, "ffn_gate_tid2eid", "indexer.k_proj", "indexer.q_proj")
    stacks = layers(1, "ffn_up_exps", "ffn_up_chexps", "attn_k_b", shape=(2, 8, 256))
    types = plan(write_model("in.gguf", kept | stacks), "MXFP4_MOE")["types"]
    assert {types[name] for name in kept} == {"F16"}
    assert [types[name] for name in stacks] == ["MXFP4", "MXFP4", "Q8_0"]


def test_max_buffer_size_changes_nothing(plan, llama):
    assert plan(llama, "Q4_K_M", "--max-buffer-size", 1) == plan(llama, "Q4_K_M")


def test_each_type_has_its_reason(plan, llama):
    reasons = plan(llama, "Q4_K_M", "--tensor-type", r"0\.ffn_up=q8_0")["reasons"]
    assert reasons["output_norm.weight"] == "kept: a vector"
    assert reasons["blk.0.ffn_up.weight"] == r"--tensor-type 0\.ffn_up"
    assert reasons["blk.0.attn_q.weight"] == "Q4_K_M base type"
    assert reasons["blk.1.attn_v.weight"] == "Q4_K_M rule: value, outer and every third layer"


def test_flags_come_before_patterns_and_the_first_pattern_wins(plan, llama, tmp_path):
    (tmp_path / "rules").write_text("ffn=Q5_0")
    patterns = ["--tensor-type", "ffn_up=Q4_1", "--tensor-type-file", "rules"]
    patterns += ["--tensor-type", "ffn_down|^(?!.*attn)=Q5_1"]
    types = plan(llama, "Q4_0", *patterns, "--leave-output-tensor")["types"]
    assert (types["output.weight"], types["token_embd.weight"]) == ("BF16", "Q5_1")
    assert (types["blk.0.ffn_up.weight"], types["blk.0.ffn_down.weight"]) == ("Q4_1", "Q5_0")
    flags = ["--output-tensor-type", "f16", "--token-embedding-type", "q8_0"]
    types = plan(llama, "Q4_0", *patterns, *flags)["types"]
    assert (types["output.weight"], types["token_embd.weight"]) == ("F16", "Q8_0")


def test_a_tied_embedding_counts_as_the_output(plan):
    write_model("in.gguf", {"token_embd.weight": weights("e", 8, 256)})

    def type_with(*flags):
        return plan("in.gguf", "Q4_0", *flags)["types"]["token_embd.weight"]

    assert type_with() == type_with("--leave-output-tensor") == "Q6_K"
    assert type_with("--output-tensor-type", "Q8_0") == "Q8_0"
    assert type_with("--output-tensor-type", "Q8_0", "--pure") == "Q4_0"


def test_a_rule_file_may_be_saved_in_any_way(plan, refused, llama, tmp_path):
    rules = tmp_path / "rules.txt"
    rules.write_text("attn_v=Q8_0 ffn_down=Q5_K\n")
    expected = plan(llama, "Q4_0", "--tensor-type-file", rules)["types"]
    assert expected["blk.1.ffn_down.weight"] == "Q5_K"
    text = "# mine\r\n\r\n  ATTN_V = q8_0  # why\r\n\tffn_down=q5_k# more"
    rules.write_bytes(text.encode("utf-8-sig"))
    assert plan(llama, "Q4_0", "--tensor-type-file", rules)["types"] == expected
    rules.write_bytes(text.encode("utf-16"))
    refused("rules.txt: this is UTF-16", "quantize", llama, "Q4_0", "--tensor-type-file", rules)


def test_a_pattern_that_matches_nothing_needs_force(plan, refused, llama):
    args = [llama, "out.gguf", "Q4_0", "--tensor-type", "ffn_dwon=Q8_0"]
    refused('"ffn_dwon" matches no tensor', "quantize", *args)
    assert "ffn_dwon" in plan(*args, "--force")["warnings"][0]


def test_a_pattern_cannot_take_exponential_time(refused, llama):
    args = ["quantize", llama, "o", "Q4_0", "--tensor-type"]
    refused("matches no", *args, "((.*)*)*!=Q8_0")
    refused("matches no", *args, "(?=(a))(?![(])(?=b)=Q8_0")
    refused("inside another", *args, r"(?=.*[)]\)(?=.*a))=Q8_0")
    refused("repeats too much", *args, "(a?){99999}=Q8_0")


@pytest.mark.parametrize(
    ("chosen", "by_row_length"),
    [
        ("Q6_K", {96: "Q8_0", 40: "F16"}),
        ("Q8_0", {96: "Q8_0", 40: "F16"}),
        ("IQ3_S", {96: "IQ4_NL"}),
        ("Q1_0", {384: "Q1_0", 96: "Q4_0", 40: "F16"}),
        ("Q2_0", {192: "Q2_0", 96: "Q4_0"}),
        ("NVFP4", {192: "NVFP4", 96: "IQ4_NL", 40: "F16"}),
        ("MXFP4", {40: "F16"}),
    ],
)
def test_every_type_has_a_fallback(plan, chosen, by_row_length):
    tensors = {f"{n}.weight": weights("w", 4, n, dtype=np.float32) for n in by_row_length}
    result = plan(write_model("in.gguf", tensors), "Q4_0", "--tensor-type", f".={chosen}")
    assert result["types"] == {f"{n}.weight": type for n, type in by_row_length.items()}
    assert "fallbacks" in result["warnings"][0]


def test_several_presets_share_their_warnings(plan):
    write_model("in.gguf", layers(1, "odd", shape=(8, 96)))
    first, second = plan("in.gguf", "Q8_0,Q4_K_S,Q4_K_M", "--tensor-type=x=F16", "-f")["warnings"]
    assert first.startswith('the pattern "x"')
    assert "96 B (22%) larger in Q4_K_S, 96 B (22%) larger in Q4_K_M: " in second


def test_a_slight_fallback_is_only_in_the_reason(plan):
    tensors = layers(1, "ffn_up", shape=(1024, 256)) | layers(1, "odd", shape=(2, 40))
    result = plan(write_model("in.gguf", tensors), "Q8_0")
    assert "Q8_0 cannot hold rows of 40" in result["reasons"]["blk.0.odd.weight"]
    assert result["warnings"] == []


def test_other_kinds_of_model_keep_what_is_no_matrix_of_weights(quantmill):
    shapes = {
        "input_blocks.0.0.weight": (32, 32, 3, 3),
        "input_blocks.1.proj_in.weight": (64, 64, 1, 1),
        "encoder.conv1.weight": (64, 80, 3),
        "a.blk.0.conv_dw.weight": (64, 31),
        "blocks.0.mlp.gate.weight": (8, 256),
        "v.patch_embd.weight": (32, 256),
        "blk.0.ffn_gate_inp.weight": (8, 256),
        "blk.0.ssm_conv1d.weight": (256, 4),
        "blk.0.attn_q_norm.weight": (4, 256),
        "blk.0.attn_q.weight.lora_a": (16, 256),
        "blk.0.attn_q.weight.lora_b": (256, 16),
        "blk.0.attn_q.bias": (256,),
    }
    kept = {name: weights(name, *shape, dtype=np.float32) for name, shape in shapes.items()}
    kept["lookup.weight"] = np.arange(512, dtype=np.int32).reshape(2, 256)
    matrices = {name: weights(name, 8, 256) for name in ("mm.0.weight", "blocks.0.to_q.weight")}
    quantmill("quantize", write_model("in.gguf", kept | matrices, arch="sd1"), "out.gguf", "Q4_K")
    out = tensors_of("out.gguf")
    assert [out[name].tensor_type for name in matrices] == [Type.Q4_K] * 2
    for name, values in kept.items():
        np.testing.assert_array_equal(out[name].data, values, strict=True)


def test_like_makes_a_published_mix_again(quantmill, plan, refused, llama):
    quantmill("quantize", llama, "theirs.gguf", "Q3_K_L", "--tensor-type", "1.attn_q=Q5_1")
    quantmill("quantize", "--like", "theirs.gguf", llama, "ours.gguf", 2)
    assert Path("ours.gguf").read_bytes() == Path("theirs.gguf").read_bytes()
    types = plan("--like", "theirs.gguf", llama, "o.gguf", "--tensor-type", "attn_q=Q8_0")["types"]
    assert types["blk.1.attn_q.weight"] == "Q8_0"

    write_model("part.gguf", {"output.weight": weights("w", 2, 32)})
    refused("names no preset", "quantize", "--like", "part.gguf", llama, "o.gguf")
    types = plan("--like", "part.gguf", llama, "o.gguf", "Q8_0")["types"]
    assert (types["output.weight"], types["token_embd.weight"]) == ("F16", "Q8_0")
    write_imatrix("other.gguf", {"x": [1]})
    refused("no tensor of this model", "quantize", "--like", "other.gguf", llama, "o.gguf")
