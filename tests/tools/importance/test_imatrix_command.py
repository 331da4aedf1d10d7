"""quantmill imatrix, as far as it needs no libllama."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
from companions import NAME, correlated_inputs, damped_moments, write_calibration
from model_files import keys_of, tensors_of, write_imatrix


def legacy_contents(path):
    """Each entry's chunks and values, and what follows the entries."""
    data, at, entries = Path(path).read_bytes(), 4, {}
    for _ in range(struct.unpack_from("<i", data)[0]):
        (length,) = struct.unpack_from("<i", data, at)
        name, chunks, size = struct.unpack_from(f"<{length}sii", data, at + 4)
        entries[name.decode()] = (chunks, np.frombuffer(data, "<f4", size, at + 12 + length))
        at += 12 + length + 4 * size
    return entries, data[at:]


def assert_same_entries(ours, theirs):
    ours, theirs = tensors_of(ours), tensors_of(theirs)
    theirs = {name: t for name, t in theirs.items() if name.endswith((".in_sum2", ".counts"))}
    assert list(ours) == sorted(theirs)
    for name, tensor in theirs.items():
        np.testing.assert_allclose(ours[name].data.squeeze(), tensor.data.squeeze(), rtol=1e-6)


@pytest.mark.parametrize("shape", ["tiny-llama", "tiny-moe"])
def test_the_legacy_format_is_as_llama_imatrix_writes_it(quantmill, data_dir, shape):
    quantmill("imatrix", data_dir / f"imatrix/{shape}.imatrix.gguf", "-o", "ours.dat")
    ours, our_end = legacy_contents("ours.dat")
    theirs, their_end = legacy_contents(data_dir / f"imatrix/{shape}.imatrix.dat")
    assert (list(ours), our_end) == (list(theirs), their_end)
    for name, (chunks, values) in theirs.items():
        assert ours[name][0] == chunks
        np.testing.assert_allclose(ours[name][1], values, rtol=1e-5)


@pytest.mark.parametrize(("old", "new"), [("dat", "gguf"), ("gguf", "dat")])
def test_llama_quantize_finds_the_same_importance(quantmill, peer, moe, data_dir, old, new):
    original = data_dir / f"imatrix/tiny-moe.imatrix.{old}"
    quantmill("imatrix", original, "-o", f"ours.{new}")
    theirs = data_dir / "imatrix/tiny-moe.imatrix.dat"
    for imatrix, output in ((f"ours.{new}", "a.gguf"), (theirs, "b.gguf")):
        peer("llama-quantize", "--imatrix", imatrix, moe, output, "Q4_0", 1)
    ours, expected = tensors_of("a.gguf"), tensors_of("b.gguf")
    assert all(np.array_equal(ours[name].data, t.data) for name, t in expected.items())


def test_joining_gives_what_llama_imatrix_does(quantmill, peer, moe, data_dir):
    first = data_dir / "imatrix/tiny-moe.imatrix.gguf"
    generator, entries = np.random.default_rng(0), {}
    for name, tensor in tensors_of(first).items():
        if name.endswith(".in_sum2"):
            entries[name.removesuffix(".in_sum2")] = generator.random(tensor.data.shape)
    write_imatrix("second.gguf", entries, dataset="more.txt", tokens=300)
    quantmill("imatrix", first, "second.gguf", first, "-o", "ours.gguf")
    peer("llama-imatrix", "-m", moe, "--in-file", f"{first},second.gguf", "-o", "peer.gguf")
    assert_same_entries("ours.gguf", "peer.gguf")
    assert keys_of("ours.gguf")["imatrix.datasets"] == keys_of("peer.gguf")["imatrix.datasets"]


def test_a_legacy_chunk_counts_as_512_tokens(quantmill):
    entry = struct.pack(f"<i{len(NAME)}sii2f", len(NAME), NAME.encode(), 3, 2, 3 * 1, 3 * 5)
    Path("a.dat").write_bytes(struct.pack("<i", 1) + entry)
    write_imatrix("b.gguf", {NAME: [5, 1]}, tokens=512)
    quantmill("imatrix", "a.dat", "b.gguf", "-o", "c.gguf")
    counts, sums = (tensor.data.ravel() for tensor in tensors_of("c.gguf").values())
    assert (list(counts), list(sums / counts)) == ([2048], [2, 4])


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({NAME: [1, 2, 3]}, "2 and 3 weights"),
        ({"other.weight": [1, 2]}, "no entry in common"),
        ({NAME: [1, 2], "blk.1.attn_q.weight": [1, 2]}, "last layers are 0 and 1"),
    ],
)
def test_files_of_different_models_are_refused(refused, entries, cause):
    files = write_imatrix("a.gguf", {NAME: [1, 2]}), write_imatrix("b.gguf", entries)
    refused(cause, "imatrix", *files, "-o", "c.gguf")


@pytest.mark.parametrize("output", ["out.gguf", "out.dat"])
def test_only_an_imatrix_is_replaced(quantmill, refused, output):
    write_imatrix("a.gguf", {NAME: [1, 2]})
    write_imatrix("b.gguf", {NAME: [3, 4]})
    Path(output).write_text("notes")
    refused("--force", "imatrix", "a.gguf", "-o", output)
    quantmill("imatrix", "a.gguf", "-o", output, "--force")
    quantmill("imatrix", "b.gguf", "-o", output)
    refused("same file as the input", "imatrix", "a.gguf", output, "-o", output, "--force")


def test_feedback_without_the_blas(run, quantmill_path):
    def imatrix(*words, status=0):
        return run("./quantmill", "imatrix", *words, env={"PATH": "/"}, status=status).stderr

    shutil.copy(quantmill_path, "quantmill")
    for seed in (0, 1):
        write_calibration(f"{seed}.gguf", correlated_inputs(seed, 100, 64))
    errors = imatrix("0.gguf", "1.gguf", "-o", "both.gguf", status=1)
    assert "quantmill-calibrate" in errors
    assert "--no-feedback" in errors
    assert imatrix("0.gguf", "1.gguf", "-o", "both.gguf", "--no-feedback") == ""
    assert not Path("both.feedback.gguf").exists()
    assert "left out" in imatrix("0.gguf", "1.gguf", "-o", "both.dat")
    imatrix("0.gguf", "-o", "copy.gguf")
    assert np.array_equal(damped_moments("copy.gguf"), damped_moments("0.gguf"))
