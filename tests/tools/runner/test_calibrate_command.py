"""quantmill calibrate, and quantizing with what it writes."""

import json
import shutil
from pathlib import Path

import gguf
import numpy as np
import pytest
from adapters import write_adapter
from checkpoints import write_checkpoint
from companions import damped_moments
from model_files import contents, keys_of, tensors_of, values_of, write_model

from quantmill_bench.predictions import mean_kld

ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
INFERENCE = ["-c", 64, "-t", 1, "--fit", "off"]


@pytest.mark.parametrize("preset", ["COPY", "Q4_0"])
@pytest.mark.parametrize("shape", ["llama", "moe"])
def test_the_imatrix_is_the_one_that_llama_imatrix_writes(
    calibrate, quantmill, peer, request, text, shape, preset
):
    """libllama repacks Q4_0 weights as it loads them, which must not hide their products."""
    model = "model.gguf"
    quantmill("quantize", request.getfixturevalue(shape), model, preset)
    calibrate(model, text, "ours.gguf", "--chunks", 3)
    flags = ["-f", text, "--chunks", 3, "-b", 64, "--process-output", "--no-ppl", *INFERENCE]
    # llama.cpp rounds the inputs of 16-bit weights to 16 bits, and calibration does not.
    quantmill("quantize", model, "exact.gguf", "F32" if preset == "COPY" else "COPY")
    peer("llama-imatrix", "-m", "exact.gguf", "-o", "peer.gguf", *flags, env=ONE_THREAD)
    ours, theirs = tensors_of("ours.gguf"), tensors_of("peer.gguf")
    # The current llama-imatrix adds statistics for its own reports.
    theirs = {name: t for name, t in theirs.items() if not name.endswith((".in_sum", ".stats"))}
    assert ours.keys() == theirs.keys()
    for name, tensor in theirs.items():
        np.testing.assert_allclose(ours[name].data.ravel(), tensor.data.ravel(), rtol=1e-3)
    for key in ("imatrix.chunk_count", "imatrix.chunk_size"):
        assert keys_of("ours.gguf")[key] == keys_of("peer.gguf")[key]
    flags = ["--allow-requantize", "--imatrix", "ours.gguf"]
    peer("llama-quantize", *flags, model, "quantized.gguf", "Q4_K_M", 1)
    quantmill("quantize", "--allow-requantize", "--imatrix", "peer.gguf", model, "q.gguf", "Q4_K_M")
    for file in ("quantized.gguf", "q.gguf"):
        assert keys_of(file)["quantize.imatrix.entries_count"][1] == len(ours) // 2


def test_feedback_is_the_same_on_several_threads(quantmill, calibrated_llama, llama, text):
    quantmill("calibrate", llama, text, "-o", "c.gguf", "-c", 64, "-t", 3)
    several = tensors_of("c.feedback.gguf")
    for name, tensor in tensors_of(calibrated_llama.with_suffix(".feedback.gguf")).items():
        np.testing.assert_allclose(several[name].data, tensor.data, rtol=1e-3, atol=1e-3)


def test_weights_that_share_an_input_share_its_feedback(calibrated_llama):
    companion = gguf.GGUFReader(calibrated_llama.with_suffix(".feedback.gguf"))
    field = {key: companion.fields[f"quantmill.feedback.{key}"] for key in ("weights", "inputs")}
    inputs = dict(zip(field["weights"].contents(), field["inputs"].contents(), strict=True))
    of = {name: inputs[f"blk.0.{name}.weight"] for name in ("attn_q", "attn_v", "ffn_up")}
    assert of["attn_q"] == of["attn_v"] != of["ffn_up"] == inputs["blk.0.ffn_gate.weight"]
    assert len(set(inputs.values())) == 2 * 4 + 1


def test_feedback_lowers_the_divergence(quantmill, peer, llama, text, imatrix):
    def predict(model):
        flags = ["-f", text, "--kl-divergence-base", f"{Path(model).name}.kld", "--check-tensors"]
        peer("llama-perplexity", "-m", model, *flags, *INFERENCE, env=ONE_THREAD)
        return Path(f"{Path(model).name}.kld")

    quantmill("quantize", "--imatrix", imatrix, llama, "with.gguf", "Q3_K_M")
    Path("c.feedback.gguf").unlink()
    result = quantmill("quantize", "--imatrix", imatrix, llama, "without.gguf", "Q3_K_M")
    assert "c.feedback.gguf is missing" in result.stderr
    base = predict(llama)
    assert mean_kld(base, predict("with.gguf")) < 0.8 * mean_kld(base, predict("without.gguf"))


def test_a_size_target_counts_on_feedback(plan, llama, imatrix):
    def share_of_embedding():
        flags = ("--imatrix", imatrix, "--allow-types", "Q4_K", "--target-bpw", 8)
        reason = plan(*flags, llama)["reasons"]["token_embd.weight"]
        return float(reason.split()[1].rstrip("%"))

    # The embedding has no feedback, so its share of the loss grows as the others' falls.
    with_feedback = share_of_embedding()
    Path("c.feedback.gguf").unlink()
    assert 1.2 < with_feedback / share_of_embedding() < 5


def test_bytes_depend_on_neither_threads_nor_instruction_set(quantmill, llama, imatrix):
    quantmill("quantize", "--imatrix", imatrix, llama, "a.gguf", "IQ3_XS", 1)
    baseline = {"QUANTMILL_ISA": "baseline"}
    quantmill("quantize", "--imatrix", imatrix, llama, "b.gguf", "IQ3_XS", 3, env=baseline)
    assert Path("a.gguf").read_bytes() == Path("b.gguf").read_bytes()


def test_experts_with_few_tokens_or_none_get_plain_importance(
    calibrate, quantmill, peer, moe, text
):
    # One letter again and again sends every token to the same few experts.
    Path("a.txt").write_text("a" * 200)
    result = calibrate(moe, "a.txt", "c.gguf", "--text-only", "--json")
    counts = tensors_of("c.gguf")["blk.0.ffn_up_exps.weight.counts"].data.ravel()
    assert counts.min() == 0
    assert counts.max() >= 64
    causes = {
        matrix["index"]: matrix["why"]
        for matrix in json.loads(result.stdout)["calibration"]["without_feedback"]
        if matrix["tensor"] == "blk.0.ffn_down_exps.weight"
    }
    for expert, count in enumerate(counts):
        assert (causes.get(expert) == "no token came") == (count == 0)
        assert (causes.get(expert) == "too few tokens came") == (0 < count < 64)

    result = quantmill("quantize", "--imatrix", "c.gguf", moe, "q.gguf", "Q4_K_M")
    assert "never reached" in result.stderr
    for expert, original in zip(
        values_of(tensors_of("q.gguf")["blk.0.ffn_up_exps.weight"]),
        values_of(tensors_of(moe)["blk.0.ffn_up_exps.weight"]),
        strict=True,
    ):
        assert np.linalg.norm(expert - original) < 0.2 * np.linalg.norm(original)
    flags = ["-f", text, "--chunks", 2, "--check-tensors", *INFERENCE]
    peer("llama-perplexity", "-m", "q.gguf", *flags, env=ONE_THREAD)


def widths_in(companion):
    tensors = tensors_of(companion)
    return {int(w) for name in tensors if name.endswith(".widths") for w in tensors[name].data}


def test_a_memory_limit_narrows_the_panels(calibrate, llama, text):
    calibrate(llama, text, "wide.gguf", "--chunks", 2)
    calibrate(llama, text, "narrow.gguf", "--chunks", 2, "--max-memory", "3MiB")
    assert max(widths_in("narrow.feedback.gguf")) == 256 < max(widths_in("wide.feedback.gguf"))
    assert "--max-memory" in calibrate(llama, text, "d.gguf", "--max-memory", 1000, status=1).stderr


def test_experts_that_share_their_input_get_feedback_from_few_tokens(calibrate, moe):
    said = json.loads(calibrate(moe, None, "c.gguf", "--chunks", 3, "--json").stdout)
    causes = {(it["tensor"], it["why"]) for it in said["calibration"]["without_feedback"]}
    assert ("blk.0.ffn_down_exps.weight", "too few tokens came") in causes
    assert ("blk.0.ffn_up_exps.weight", "too few tokens came") not in causes


def test_the_squares_of_an_expert_are_those_of_its_moments(calibrate, moe):
    """Size targets and joins tell the damping from the two."""
    calibrate(moe, None, "c.gguf", "--chunks", 16, "--no-losses")
    name = "blk.0.ffn_up_exps.weight"
    keys, tensors = keys_of("c.feedback.gguf"), tensors_of("c.feedback.gguf")
    number = keys["quantmill.feedback.inputs"][1][keys["quantmill.feedback.weights"][1].index(name)]
    experts = np.flatnonzero(tensors[f"{number}.widths"].data)
    assert len(experts) > 0
    for expert in experts:
        moments = np.diag(damped_moments("c.gguf", name, expert)) - 1
        damping = tensors[f"{number}.squares"].data[expert] / moments
        np.testing.assert_allclose(damping, damping.mean(), rtol=0.01)


@pytest.mark.parametrize(("has_bos", "openings"), [("true", 0), ("false", 40)])
def test_without_a_special_first_token_many_others_open_a_sequence(
    calibrate, quantmill, llama, has_bos, openings
):
    flags = ["--override-kv", f"tokenizer.ggml.add_bos_token=bool:{has_bos}"]
    quantmill("quantize", llama, "model.gguf", "COPY", *flags)
    Path("a.txt").write_text("".join(map(chr, range(33, 127))) * 4)
    calibrate("model.gguf", "a.txt", "c.gguf", "--chunks", 4, "--text-only", "--no-losses")
    assert tensors_of("c.gguf")["output.weight.counts"].data == 256
    assert tensors_of("c.feedback.gguf")["0.tokens"].data == 256 + 2 * openings


def test_imatrix_only_writes_the_same_sums_and_nothing_else(calibrate, llama, text, imatrix):
    said = json.loads(calibrate(llama, text, "plain.gguf", "--imatrix-only", "--json").stdout)
    assert said["calibration"]["own_tokens"] == 0
    assert not Path("plain.feedback.gguf").exists()
    assert "quantmill.loss.weights" in keys_of(imatrix).keys() - keys_of("plain.gguf").keys()
    # One sums whole runs of the model, and the other runs it in stages.
    staged = tensors_of(imatrix)
    for name, tensor in tensors_of("plain.gguf").items():
        np.testing.assert_allclose(staged[name].data, tensor.data, rtol=1e-3)


def test_text_from_windows_gives_the_same_files(calibrate, llama, text, calibrated_llama):
    Path("LICENSE").write_bytes(b"\xef\xbb\xbf" + text.read_bytes().replace(b"\n", b"\r\n"))
    calibrate(llama, "LICENSE", "c.gguf")
    assert Path("c.gguf").read_bytes() == calibrated_llama.read_bytes()


def test_bad_input_is_refused_and_nothing_is_lost(calibrate, llama, skeleton, text, tmp_path):
    shutil.copy(llama, "model.gguf")
    shutil.copy(llama, "other.gguf")
    Path("short.txt").write_text("Hello")
    write_model("alien.gguf", {}, {"tokenizer.ggml.tokens": "x"}, arch="alien")
    before = contents(tmp_path)
    for cause, *arguments in [
        ("same file as the input", "model.gguf", text, "model.gguf"),
        ("same file as the input", "model.gguf", "short.txt", "short.txt"),
        ("--force", "model.gguf", text, "other.gguf"),
        ("no such folder", "model.gguf", text, "absent/c.gguf"),
        ("do not fill one chunk", "model.gguf", "short.txt", "c.gguf"),
        ("no tokenizer", skeleton("tiny-llama"), text, "c.gguf"),
        ("alien", "alien.gguf", text, "c.gguf"),
        ("--text-only needs a text", "model.gguf", None, "c.gguf", "--text-only"),
        ("--force", "model.gguf", text, "c.gguf", "--save-text", "short.txt"),
        ("multiple of 256", "model.gguf", text, "c.gguf", "--width", 100),
    ]:
        errors = calibrate(*arguments, status=1).stderr
        assert cause in errors
        assert len(errors.splitlines()) == 1
    assert contents(tmp_path) == before


def test_a_new_calibration_replaces_an_old_one_and_their_files_do_not_mix(
    calibrate, refused, llama, text, imatrix
):
    old = Path("c.feedback.gguf").read_bytes()
    calibrate(llama, text, imatrix, "--chunks", 2)
    Path("c.feedback.gguf").write_bytes(old)
    refused("another calibration", "quantize", "--imatrix", imatrix, llama, "q.gguf", "Q4_0")


def test_without_its_part_the_command_says_how_to_get_it(run, quantmill_path):
    shutil.copy(quantmill_path, "quantmill")
    assert "libllama" not in run("ldd", "./quantmill").stdout
    result = run("./quantmill", "calibrate", "m", "t", "-o", "c", env={"PATH": "/"}, status=1)
    assert "QUANTMILL_LLAMA_PREFIX" in result.stderr


def test_a_folder_with_an_adapter_is_calibrated_as_its_conversion(calibrate, quantmill):
    folder, merge = write_checkpoint("folder"), ["--lora", write_adapter("adapter")]
    quantmill("quantize", folder, "model.gguf", "COPY", *merge)
    calibrate(folder, None, "a.gguf", "--chunks", 4, "-ngl", 0, "--cpu-moe", *merge)
    calibrate("model.gguf", None, "b.gguf", "--chunks", 4)
    calibrate(folder, None, "c.gguf", "--chunks", 4)
    a, b, c = (Path(f"{name}.gguf").read_bytes() for name in "abc")
    assert a == b != c


def test_a_full_disk_is_refused_before_the_work(calibrate, fault, llama, tmp_path):
    # This many tokens would take days.
    full = fault("", FAULT_FREE=1 << 20)
    result = calibrate(llama, None, "c.gguf", "--chunks", 1 << 24, env=full, status=1)
    assert "too little disk space" in result.stderr
    assert contents(tmp_path) == {}
