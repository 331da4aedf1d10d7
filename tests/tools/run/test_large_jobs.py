"""Several outputs, resuming, and sizes past the usual limits."""

import json
import os
import random
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from model_files import (
    contents,
    layers,
    relative_error,
    tensors_of,
    values_of,
    weights,
    write_imatrix,
    write_model,
    write_sparse,
)

KILL = f"signal {signal.SIGKILL:d}"


@pytest.fixture
def work(quantmill):
    """work(*args): runs quantize, and returns what it says that it did."""
    return lambda *args, **options: json.loads(
        quantmill("quantize", "--json", *args, **options).stdout
    )["run"]


def test_several_outputs_equal_single_runs_and_read_the_source_once(work, moe, data_dir):
    presets = ["Q4_K_M", "Q4_K_S", "Q8_0", "IQ4_XS", "F16", "BF16"]
    source = Path("Tiny-1B-bf16.gguf")
    source.symlink_to(moe)
    flags = ["--imatrix", data_dir / "imatrix/tiny-moe.imatrix.gguf"]
    Path("out").mkdir()
    done = work(*flags, source, "out/", ",".join(presets))
    assert done["bytes_read"] == sum(tensor.n_bytes for tensor in tensors_of(moe).values())
    expected = {}
    for preset in presets:
        work(*flags, "--force", source, "single.gguf", preset)
        expected[f"Tiny-1B-{preset}.gguf"] = Path("single.gguf").read_bytes()
    assert contents(Path("out")) == expected


@pytest.mark.parametrize("words", ["out.gguf Q4_0", "./ Q4_0,Q8_0 --split-max-size 2M"])
def test_a_run_killed_at_20_moments_resumes(
    quantmill, work, fault, count_calls, many_pieces, words
):
    args = [many_pieces, *words.split()]
    total = count_calls("bytes", "quantize", *args)
    expected = contents(Path())
    for name in expected:
        Path(name).unlink()
    for share in random.Random(3).choices([0.01, 0.02, 0.03], k=20):
        env = fault("bytes", int(share * total), KILL)
        quantmill("quantize", *args, env=env, status=-signal.SIGKILL)
    assert work(*args)["bytes_resumed"] > 0.1 * total
    assert contents(Path()) == expected


def test_a_run_killed_at_80_percent_redoes_little(quantmill, work, fault, count_calls):
    args = [write_model("in.gguf", layers(50, "ffn_up", shape=(64, 256))), "out.gguf", "Q4_0"]
    total = count_calls("bytes", "quantize", *args)
    quantmill("quantize", *args, 2, env=fault("bytes", total * 8 // 10, KILL), status=None)
    assert work(*args)["bytes_written"] < 0.3 * total


@pytest.mark.parametrize(
    "change", ["nothing", "source", "imatrix", "preset", "effort", "metadata", "program"]
)
def test_a_run_starts_afresh_after_a_change(run, quantmill, quantmill_path, fault, change):
    tensors = layers(8, "ffn_up")
    source = write_model(Path("in.gguf"), tensors)
    write_imatrix("i.gguf", {name: np.arange(256) for name in tensors})
    args = ["quantize", "--json", "--imatrix", "i.gguf", source, "out.gguf", "Q4_K_S"]
    quantmill(*args, env=fault("write", 12, KILL), status=-signal.SIGKILL)

    program = quantmill_path
    if change == "source":  # Other weights, under the same size and time.
        before = source.stat()
        write_model(source, {name: -values for name, values in tensors.items()})
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "imatrix":
        write_imatrix("i.gguf", {name: np.arange(256)[::-1] for name in tensors})
    elif change == "preset":
        args[-1] = "Q4_0"
    elif change == "program":
        program = Path(shutil.copy(quantmill_path, "other")).resolve()
        code = bytearray(program.read_bytes())
        code[code.index(b"\3\0\0\0GNU\0") + 8] ^= 1  # The build id.
        program.write_bytes(code)
    args += {"effort": ["--effort", "fast"], "metadata": ["--override-kv=a=int:1"]}.get(change, [])

    resumed = json.loads(run(program, *args).stdout)["run"]["bytes_resumed"]
    assert (resumed > 0) == (change == "nothing")
    result = Path("out.gguf").read_bytes()
    quantmill(*args)
    assert Path("out.gguf").read_bytes() == result


@pytest.mark.parametrize("name", ["new-00001", "journal"])
@pytest.mark.parametrize("damage", ["zeros", "cut", "removed"])
def test_what_did_not_reach_the_disk_is_done_again(quantmill, fault, llama, name, damage):
    """After a power cut the journal and the file may each lack anything."""
    quantmill("quantize", llama, "expected.gguf", "Q8_0")
    args = ["quantize", llama, "out.gguf", "Q8_0"]
    quantmill(*args, env=fault("rename", 0, KILL), status=-signal.SIGKILL)
    path = Path("out.gguf.quantmill-partial", name)
    data = path.read_bytes()
    half = len(data) // 2
    path.write_bytes(data[:half] + (bytes(20) + data[half + 20 :]) * (damage == "zeros"))
    if damage == "removed":
        path.unlink()
    quantmill(*args)
    assert Path("out.gguf").read_bytes() == Path("expected.gguf").read_bytes()


def test_a_second_run_is_refused_while_the_first_is_alive(quantmill, paused, many_pieces):
    with paused("quantize", many_pieces, "out.gguf", "Q8_0") as first:
        for preset in ("Q8_0", "Q4_0"):
            second = quantmill("quantize", many_pieces, "./out.gguf", preset, status=1)
            assert "another run is writing this output" in second.stderr
        quantmill("quantize", many_pieces, "other.gguf", "Q8_0")
    assert first.returncode == 0
    assert Path("out.gguf").read_bytes() == Path("other.gguf").read_bytes()


def test_2000_shards_need_few_open_files(quantmill, in_memory_folder):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))

    write_model("in.gguf", layers(2000, "ffn_up", shape=(2, 32)))
    quantmill("quantize", "in.gguf", "expected.gguf", "Q8_0")
    for command in (
        "split --split-max-tensors 1 in.gguf a",
        "quantize --keep-split a-00001-of-02000.gguf b.gguf Q8_0",
        "merge b-00001-of-02000.gguf out.gguf",
    ):
        quantmill(*command.split(), "-t", 4, preexec_fn=limit)
    assert Path("out.gguf").read_bytes() == Path("expected.gguf").read_bytes()


def test_rows_longer_than_a_piece_are_cut(quantmill):
    length = 256 * 9001
    tensors = {"a.weight": weights("a", 2, length), "vector": weights("v", length)}
    importance = np.where(
        np.arange(length) % 3000 < 1500, np.arange(length) % 2, 1 - np.arange(length) % 2
    )
    write_imatrix("i.gguf", {"a.weight": importance + 0.01})
    quantmill("quantize", "--imatrix", "i.gguf", write_model("in.gguf", tensors), "o", "Q4_0")
    out = tensors_of("o")
    np.testing.assert_array_equal(out["vector"].data, tensors["vector"])
    values = values_of(out["a.weight"])
    assert relative_error(values, tensors["a.weight"]) < 0.1
    errors = (values - tensors["a.weight"])[:, -100_000:] ** 2
    counted = importance[-100_000:] == 1
    assert errors[:, counted].mean() < 0.9 * errors[:, ~counted].mean()


def test_a_tensor_past_4_gib_and_2_to_the_32_elements(quantmill, plan, tmp_path):
    rows, length = 2**20 + 3, 4096
    source = write_sparse(tmp_path / "in.gguf", {"a.weight": (rows, length), "b": (16,)})
    last_row = np.where(weights("row", length) > 0, 1, -1).astype(np.float16)
    after = weights("after", 16)
    with source.open("r+b") as file:
        file.seek(-last_row.nbytes - after.nbytes, os.SEEK_END)
        file.write(last_row.tobytes() + after.tobytes())

    first, second = plan(source, "Q8_0")["tensors"]
    assert second["offset"] - first["offset"] == first["bytes"] == rows * length // 32 * 34 > 2**32
    quantmill("quantize", source, "out.gguf", "Q1_0", "--effort", "fast")
    out = tensors_of("out.gguf")
    blocks = out["a.weight"].data
    signs = np.unpackbits(blocks[-1].reshape(-1, 18)[:, 2:], bitorder="little")
    np.testing.assert_array_equal(signs, last_row > 0)
    assert not blocks[:3].any()  # Where the last rows would land if a count wrapped.
    np.testing.assert_array_equal(out["b"].data, after)


def test_the_default_thread_count(work, llama, monkeypatch):
    args = [llama, "out.gguf", "Q8_0"]
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = os.sched_getaffinity(0)
    assert work(*args)["threads"] == len(cores)
    assert work(*args, preexec_fn=lambda: os.sched_setaffinity(0, {min(cores)}))["threads"] == 1
    assert work(*args, env={"OMP_NUM_THREADS": "3"})["threads"] == 3
    assert work(*args, 5, env={"OMP_NUM_THREADS": "3"})["threads"] == 5
