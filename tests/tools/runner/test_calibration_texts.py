"""What quantmill calibrate runs the model on: its own text, and a user's."""

import json
from pathlib import Path

import numpy as np
import pytest
from checkpoints import random_tensors, write_checkpoint
from model_files import contents, keys_of, tensors_of

OUTPUT_COUNTS = "output.weight.counts"


@pytest.fixture
def summary(calibrate, llama):
    """summary(text or None, *flags): calibrates into c.gguf, and returns what it says of that."""
    return lambda text, *flags: json.loads(
        calibrate(llama, text, "c.gguf", "--json", *flags).stdout
    )["calibration"]


def test_without_a_text_the_model_writes_its_own(summary, calibrate, llama):
    said = summary(None, "--chunks", 16)
    assert said["text_tokens"] == said["resumed_tokens"] == 0
    assert 1024 <= said["own_tokens"] == tensors_of("c.gguf")[OUTPUT_COUNTS].data < 1280
    assert (said["matrices"], said["unreached"]) == (2 * 7 + 1, [])
    lines = calibrate(llama, None, "c.gguf", "--chunks", 16).stdout
    assert f"on {said['own_tokens']} tokens of the model's own text" in lines
    assert f"{15 - len(said['without_feedback'])} of 15 matrices have error feedback" in lines


def test_the_seed_decides_the_files_and_a_run_may_be_repeated(summary, tmp_path):
    def files(seed):
        summary(None, "--chunks", 8, "--seed", seed, "--save-text", "own.jsonl")
        return contents(tmp_path)

    first, other, again = files(1), files(2), files(1)
    assert first == again
    assert first.keys() == {"c.gguf", "c.feedback.gguf", "own.jsonl"}
    assert all(first[name] != other[name] for name in first)


def test_saved_text_reads_back_and_is_kept_once_edited(summary, calibrate, llama):
    summary(None, "--chunks", 8, "--save-text", "own.jsonl")
    Path("own.jsonl").write_text(Path("own.jsonl").read_text() + '{"text": "Mine."}\n')
    again = calibrate(llama, None, "c.gguf", "--chunks", 8, "--save-text", "own.jsonl", status=1)
    assert "own.jsonl: the file exists" in again.stderr
    assert summary("own.jsonl", "--text-only")["text_tokens"] >= 256


def test_a_text_is_mixed_with_the_models_own_for_the_companion_alone(summary, text):
    def tokens(*flags):
        said = summary(text, "--chunks", 4, *flags)
        assert said["text_tokens"] == tensors_of("c.gguf")[OUTPUT_COUNTS].data == 256
        return tensors_of("c.feedback.gguf")["0.tokens"].data, said["own_tokens"]

    assert tokens("--text-only")[0] == 256
    mixed, own = tokens()
    assert 256 + own / 2 < mixed <= 256 + own


def test_several_files_and_json_lines(summary, text):
    Path("lines.jsonl").write_text('{"text": "one two three"}\n' * 3)
    Path("more.txt").write_text("word " * 100)
    alone = [summary(file, "--text-only")["text_tokens"] for file in (text, "more.txt")]
    together = summary(text, "more.txt", "lines.jsonl", "--text-only")["text_tokens"]
    assert 3 * 13 <= together - sum(alone) < 3 * 26
    assert keys_of("c.gguf")["imatrix.datasets"][1] == ["LICENSE", "more.txt", "lines.jsonl"]


def test_one_sentence_repeated_is_no_worse_than_no_calibration(
    summary, quantmill, evaluation, llama, text
):
    Path("same.txt").write_text("The cat sat on the mat. " * 200)
    summary("same.txt")
    quantmill("quantize", llama, "without.gguf", "Q3_K_M")
    quantmill("quantize", "--imatrix", "c.gguf", llama, "with.gguf", "Q3_K_M")
    without, calibrated = evaluation(llama, "without.gguf", "with.gguf", "--text", text)["files"]
    assert calibrated["kld"] <= without["kld"]


def test_learnt_positions_lose_no_more_past_the_end_of_the_own_text(
    calibrate, quantmill, evaluation, text
):
    """Tokens take 16 directions of 64, early positions 4 more, and late ones another 4."""
    random = np.random.default_rng(1)

    def vectors(count, rank):
        mixed = random.standard_normal((count, rank)) @ random.standard_normal((rank, 64))
        return (mixed / np.sqrt(rank)).astype(np.float32)

    tensors = random_tensors("gpt2")
    tensors["transformer.wte.weight"] = vectors(len(tensors["transformer.wte.weight"]), 16) / 4
    tensors["transformer.wpe.weight"] = np.vstack([vectors(256, 4), vectors(256, 4)])
    sizes = {"n_positions": 512, "n_ctx": 512}
    folder = write_checkpoint("folder", "gpt2", config=sizes, tensors=tensors)
    calibrate(folder, None, "c.gguf", "--chunks", 64, "--no-losses")
    quantmill("quantize", "--imatrix", "c.gguf", folder, "q.gguf", "Q4_0")
    early, late = (
        evaluation(folder, "q.gguf", "--text", text, "-c", context)["files"][0]["kld"]
        for context in (128, 512)
    )
    assert late < 1.5 * early
