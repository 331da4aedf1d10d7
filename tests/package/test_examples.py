"""The programs of examples/, as the build compiled them."""

import gguf
import numpy as np
import pytest


def values_of(path, name):
    tensor = next(t for t in gguf.GGUFReader(path).tensors if t.name == name)
    return gguf.dequantize(tensor.data, tensor.tensor_type)


def test_c_lists_a_sharded_model_and_decodes_a_row(run, built, odd_files):
    program = built("bin/example-list-tensors")
    *lines, row = run(
        program, odd_files / "set/tiny-00002-of-00003.gguf", "output.weight"
    ).stdout.splitlines()
    assert len(lines) == 13
    assert lines[-2] == "output.weight F16 288x256 in shard 3 of 3"
    expected = values_of(odd_files / "clean.gguf", "output.weight")[0]
    assert np.array_equal(np.array(row.split(), np.float32), expected)
    assert "Git LFS" in run(program, odd_files / "clone-stub.gguf", "x", status=1).stderr


def test_cpp_reads_metadata_and_a_row(run, built, odd_files):
    result = run(built("bin/example-load"), odd_files / "big-endian.gguf")
    assert result.stdout == "1 layers; token <s> has 256 F16 values\n"


@pytest.mark.usefixtures("peer_prefix")
@pytest.mark.parametrize("file", ["blocks.gguf", "big-endian-blocks.gguf"])
@pytest.mark.parametrize("name", ["blk.0.attn_q.weight", "blk.0.attn_v.weight"])
def test_ggml_multiplies_with_our_tensors(run, built, odd_files, file, name):
    product = run(built("bin/example-ggml-multiply"), odd_files / file, name).stdout.split()
    expected = values_of(odd_files / "clean.gguf", name) @ np.resize([1.0, -1.0], 256)
    np.testing.assert_allclose(np.array(product, float), expected, atol=2e-3)


def test_c_quantizes_to_the_bytes_of_the_command(run, built, quantmill, skeleton, tmp_path):
    model = skeleton("tiny-llama", "--random", "--tokenizer")
    options = [f"imatrix={model.with_suffix('.imatrix.gguf')}", "target_bpw=3.5,5", "effort=fast"]
    for name in ("c", "command"):
        (tmp_path / name).mkdir()
    program = built("bin/example-quantize")
    result = run(program, model, tmp_path / "c", "Q4_K_M", *options)
    assert result.stderr.endswith("100%\n")
    quantmill("quantize", model, tmp_path / "command", "Q4_K_M", *(f"--{each}" for each in options))
    ours, theirs = (
        {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}
        for name in ("c", "command")
    )
    assert len(ours) == 3
    assert ours == theirs
    assert "`imatrix`" in run(program, model, tmp_path / "o.gguf", "IQ2_XXS", status=1).stderr


def example_logits(run, built, model, *batches):
    words = [",".join(map(str, batch)) for batch in batches]
    lines = run(built("bin/example-llama"), model, *words).stdout.splitlines()
    return np.array([line.split() for line in lines], np.float32)


def distance(logits, others):
    return np.linalg.norm(logits - others) / np.linalg.norm(others)


def test_the_runner_gives_llama_cpps_logits(run, built, quantmill, libllama, skeleton, tmp_path):
    quantized, exact = tmp_path / "quantized.gguf", tmp_path / "exact.gguf"
    quantmill("quantize", skeleton("tiny-llama", "--random"), quantized, "Q4_K_M")
    quantmill("quantize", "--allow-requantize", quantized, exact, "F32")
    tokens = np.random.default_rng(1).integers(288, size=14).tolist()
    batches = tokens[:11], tokens[11:12], tokens[12:]
    truth = libllama.logits(exact, tokens, f32_cache=True)
    assert distance(example_logits(run, built, exact, *batches), truth) < 1e-4
    theirs = libllama.logits(quantized, tokens, f32_cache=True)
    assert distance(example_logits(run, built, quantized, *batches), truth) < distance(
        theirs, truth
    )


def test_the_runner_refuses_what_it_cannot_run(run, built, skeleton):
    program, model = built("bin/example-llama"), skeleton("tiny-llama", "--random")
    assert "288" in run(program, model, "1,288", status=1).stderr
    assert '"" is not a token id' in run(program, model, "1,,2", status=1).stderr
    assert "plain Llama" in run(program, skeleton("tiny-moe"), "1", status=1).stderr
