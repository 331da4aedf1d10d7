"""quantmill eval: its figures, its output and its base."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import gguf
import numpy as np
import pytest
from checkpoints import write_checkpoint


@pytest.fixture(scope="module")
def text(source_dir):
    return source_dir / "LICENSE"


@pytest.fixture(scope="module")
def quants(quantmill, llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quants")
    files = [folder / f"{preset}.gguf" for preset in ("Q5_0", "Q4_0", "Q2_K")]
    for file in files:
        quantmill("quantize", llama, file, file.stem)
    return files


def test_the_figures_are_those_of_llama_perplexity(evaluation, peer, llama, quants, text):
    result = evaluation(llama, *quants, "--text", text, "--chunks", 8)
    flags = ["-c", 64, "-b", 64, "-t", 1, "--fit", "off", "--kl-divergence-base", "base.kld"]
    peer("llama-perplexity", "-m", llama, "-f", text, "--chunks", 8, *flags)
    assert (result["sequences"], result["tokens"]) == (8, 8 * 31)
    for path, file in zip(quants, result["files"], strict=True):
        theirs = {}
        for _ in range(20):  # It sometimes exits before the end of its log is written.
            printed = peer("llama-perplexity", "-m", path, *flags, "--kl-divergence").stdout
            theirs = dict(re.findall(r"^(\S.*?) *: +([\d.]+)", printed, re.MULTILINE))
            if "Same top p" in theirs:
                break
        assert (file["path"], file["bytes"]) == (str(path), path.stat().st_size)
        assert file["kld"] == pytest.approx(float(theirs["Mean    KLD"]), rel=0.02)
        assert file["kld_p99"] == pytest.approx(float(theirs["99.0%   KLD"]), rel=0.02)
        assert file["same_top"] == pytest.approx(float(theirs["Same top p"]) / 100, abs=0.005)
        assert file["perplexity"] == pytest.approx(float(theirs["Mean PPL(Q)"]), rel=0.002)
        base = float(theirs["Mean PPL(base)"])
        assert result["base"]["perplexity"] == pytest.approx(base, rel=0.002)


def test_error_bars_come_from_the_spread_between_chunks(evaluation, llama, quants, text):
    results = [evaluation(llama, *quants, "--text", text, "--chunks", n) for n in (1, 2, 3, 4)]
    sums = np.array([[f["kld"] * r["sequences"] for f in r["files"]] for r in results])
    chunks = np.diff(sums, axis=0, prepend=0)
    assert results[0]["files"][0]["kld_error"] is None
    errors = [file["kld_error"] for file in results[-1]["files"]]
    np.testing.assert_allclose(errors, chunks.std(axis=0, ddof=1) / 2, rtol=0.02)
    differences = results[-1]["differences"]
    assert [(pair["file"], pair["other"]) for pair in differences] == [(1, 0), (2, 0), (2, 1)]
    for pair in differences:
        gaps = chunks[:, pair["file"]] - chunks[:, pair["other"]]
        assert pair["kld"] == pytest.approx(gaps.mean(), rel=0.02)
        assert pair["kld_error"] == pytest.approx(gaps.std(ddof=1) / 2, rel=0.02)


def test_a_split_copy_of_the_base_loses_nothing(evaluation, quantmill, moe):
    quantmill("split", "--split-max-tensors", 10, moe, "set")
    shards = sorted(Path().glob("set-*.gguf"))
    result = evaluation(moe, shards[0], "--chunks", 4)
    (file,) = result["files"]
    assert (file["kld"], file["kld_p99"], file["same_top"]) == (0, 0, 1)
    assert file["perplexity"] == result["base"]["perplexity"]
    assert file["bytes"] == sum(shard.stat().st_size for shard in shards)


@pytest.mark.parametrize("tokens", [20, 70])
def test_little_memory_gives_the_same_figures(evaluation, quantmill, llama, quants, text, tokens):
    """A chunk has 31 scored tokens, so a window holds a part of one, or two."""
    vocabulary = len(gguf.GGUFReader(llama).fields["tokenizer.ggml.tokens"].data)
    # With BLAS, libllama picks its kernels for quantized weights by the size of the batch.
    for quant in quants[1:]:
        quantmill("quantize", quant, quant.name, "F32")
    arguments = [llama, "Q4_0.gguf", "Q2_K.gguf", "--text", text, "--chunks", 3]
    windowed = evaluation(*arguments, "--max-memory", 2 * vocabulary * tokens)
    for file, expected in zip(windowed["files"], evaluation(*arguments)["files"], strict=True):
        assert file.pop("path") == expected.pop("path")
        assert file == pytest.approx(expected, rel=0.01)


def test_own_text_follows_from_the_seed(evaluation, llama, quants):
    arguments = [llama, quants[1], "--chunks", 6]
    first = evaluation(*arguments)
    assert first["texts"] == []
    assert 6 * 25 < first["tokens"] <= 6 * 31
    assert evaluation(*arguments, "-ngl", 0, "--cpu-moe") == first
    assert evaluation(*arguments, "--seed", 1)["base"] != first["base"]


def test_the_tables_show_the_figures(run_eval, evaluation, llama, quants, text):
    shutil.copy(quants[1], "a|<b>_\x1b.gguf")
    arguments = [llama, quants[0], "a|<b>_\x1b.gguf", "--text", text, "--chunks", 2]
    result = evaluation(*arguments)
    table, markdown = run_eval(*arguments).stdout, run_eval(*arguments, "--markdown").stdout
    for figure in (*result["files"], *result["differences"]):
        assert f"{figure['kld']:.5f} +- {figure['kld_error']:.5f}" in table
        assert f"{figure['kld']:.5f} ± {figure['kld_error']:.5f}" in markdown
    assert "\x1b" not in table + markdown
    assert r"| a\|\<b\>\_\\x1b.gguf |" in markdown
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines()[2:]} == {8}


def test_bad_input_is_refused_by_name(run_eval, llama, data_dir, text):
    shutil.copy(llama, "renamed.gguf")
    tokens = gguf.GGUFReader("renamed.gguf", "r+").fields["tokenizer.ggml.tokens"]
    tokens.parts[tokens.data[100]][0] = ord("!")
    shutil.copy(llama, "broken.gguf")
    tensors = gguf.GGUFReader("broken.gguf", "r+").tensors
    next(t for t in tensors if t.name == "output_norm.weight").data[0] = np.nan
    for cause, *arguments in [
        ("renamed.gguf: its vocabulary is not the base's: token 100", "renamed.gguf"),
        ("broken.gguf: the model gives NaN", "broken.gguf"),
        ("absent.gguf", "absent.gguf"),
        ("absent.txt", llama, "--text", "absent.txt"),
        ("exceed the model's context", llama, "-c", 10**6),
        ("nothing to score", llama, "-c", 2),
        ("--max-memory", llama, "--max-memory", 100),
    ]:
        errors = run_eval(llama, *arguments, "--text", text, "--chunks", 2, status=1).stderr
        assert cause in errors
        assert len(errors.splitlines()) == 1


@pytest.fixture
def temporary():
    Path("temporary").mkdir()
    return {"TMPDIR": str(Path("temporary").resolve())}


@pytest.mark.parametrize("case", ["llama", "mixtral", "qwen3.5"])
def test_a_folder_is_converted_without_loss_and_nothing_stays(
    evaluation, run_eval, quantmill, llama, text, temporary, case
):
    folder = write_checkpoint("folder", case)
    quantmill("quantize", folder, "exact.gguf", "F32")
    assert evaluation(folder, "exact.gguf", "--chunks", 2, env=temporary)["files"][0]["kld"] == 0
    assert "vocabulary" in run_eval(folder, llama, env=temporary, status=1).stderr
    assert not any(Path("temporary").iterdir())


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_model_for_good(
    evaluation, quantmill, quantmill_path, temporary, stop
):
    folder = write_checkpoint("folder")
    quantmill("quantize", folder, "q.gguf", "Q8_0")
    command = [quantmill_path, "eval", folder, "q.gguf", "-t", "1", "--chunks", "100000"]
    process = subprocess.Popen(command, env=os.environ | temporary)
    try:
        while not list(Path("temporary").glob("*/*.gguf")):
            assert process.poll() is None
            time.sleep(0.01)
        evaluation(folder, "q.gguf", "--chunks", 1, env=temporary)
        assert len(list(Path("temporary").glob("*/*.gguf"))) == 1
    finally:
        process.send_signal(stop)
        process.wait()
    if stop == signal.SIGKILL:
        evaluation(folder, "q.gguf", "--chunks", 1, env=temporary)
    assert not any(Path("temporary").iterdir())
