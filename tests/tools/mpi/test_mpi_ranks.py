"""quantmill-mpi, with all ranks on this machine."""

import errno
import json
import signal
from pathlib import Path

import numpy as np
import pytest
from checkpoints import write_checkpoint
from model_files import contents, layers, write_model

#: Shared memory only, no probing for networks, and no wait before ending a failed job.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",
}


@pytest.fixture
def mpi(run, built):
    def launch(ranks, *args, env=None, status=0):
        settings = [f"{name}={value}" for name, value in (env or {}).items() if "ASAN" not in name]
        launcher = ["--oversubscribe", "--bind-to", "none", "-n", ranks, "env", *settings]
        program = built("bin/quantmill-mpi")
        return run("mpirun", *launcher, program, "quantize", *args, env=OPEN_MPI, status=status)

    return launch


def test_calibrating_is_left_to_one_process(mpi, llama):
    errors = mpi(2, "--calibrate", llama, "o", "Q4_0", status=1).stderr
    assert errors.count("run `quantmill calibrate` first") == 1


def take_outputs():
    outputs = contents(Path())
    for name in outputs:
        Path(name).unlink()
    return outputs


@pytest.mark.parametrize(
    ("ranks", "words"),
    [(1, "o Q4_K_M"), (2, "o Q4_K_M"), (3, "o Q4_K_M"), (3, "./ Q4_0,Q8_0 --split-max-size 2M")],
)
def test_ranks_share_the_work_and_give_the_same_bytes(quantmill, mpi, many_pieces, ranks, words):
    args = ["--json", many_pieces, *words.split()]
    alone = json.loads(quantmill("quantize", *args).stdout)["run"]["bytes_read"]
    expected = take_outputs()
    first_rank = json.loads(mpi(ranks, *args).stdout)["run"]["bytes_read"]
    assert contents(Path()) == expected
    assert first_rank / alone == pytest.approx(1 / ranks, abs=0.17)


@pytest.mark.parametrize(
    ("rank", "what"),
    [
        (0, f"signal {signal.SIGKILL:d}"),
        (1, f"signal {signal.SIGKILL:d}"),
        (1, f"errno {errno.ENOSPC}"),
    ],
)
def test_a_failed_rank_publishes_nothing_and_the_job_resumes(
    quantmill, mpi, fault, many_pieces, rank, what
):
    args = ["--json", many_pieces, "out.gguf", "Q8_0"]
    quantmill("quantize", *args)
    expected = take_outputs()
    failed = mpi(2, *args, env=fault("bytes", 2_000_000, what, FAULT_RANK=rank), status=None)
    assert failed.returncode != 0
    assert what.startswith("signal") or "quantmill: rank 1: " in failed.stderr
    assert list(contents(Path())) == ["out.gguf.quantmill-partial"]
    assert json.loads(mpi(3, *args).stdout)["run"]["bytes_resumed"] > 0
    assert contents(Path()) == expected


@pytest.mark.parametrize("driver", ["ompio", "^ompio"])
def test_a_path_may_have_a_colon(quantmill, mpi, llama, driver):
    Path("12:30").mkdir()
    quantmill("quantize", llama, "alone.gguf", "Q8_0")
    mpi(2, llama, "12:30/nfs:m.gguf", "Q8_0", env={"OMPI_MCA_io": driver})
    assert contents(Path("12:30")) == {"nfs:m.gguf": Path("alone.gguf").read_bytes()}


def test_bad_input_is_reported_once_and_leaves_nothing(mpi):
    tensors = layers(4, "ffn_up")
    tensors["blk.1.ffn_up.weight"][0, 0] = np.nan
    write_model("in.gguf", tensors)
    for preset, cause in (("Q8_0", 'rank 1: in.gguf: tensor "blk.1'), ("Q9", "unknown preset")):
        assert mpi(2, "in.gguf", "out.gguf", preset, status=1).stderr.count(cause) == 1
    assert list(contents(Path())) == ["in.gguf"]


def test_ranks_convert_a_folder_together(quantmill, mpi, tmp_path_factory):
    args = [write_checkpoint(tmp_path_factory.mktemp("folder"), "mixtral", shards=2), "o", "Q4_0"]
    quantmill("quantize", *args)
    expected = take_outputs()
    mpi(2, *args)
    assert contents(Path()) == expected


def test_all_ranks_together_print_one_object(mpi, llama, fault):
    def code(*words, env=None):
        return json.loads(mpi(2, "--json", *words, env=env, status=1).stdout)["error"]["code"]

    assert code(llama, "o", "Q4_0", "--wrong") == "INVALID_ARGUMENT"
    assert code("absent.gguf", "o", "Q4_0") == "IO"
    for calls, what, expected in [
        ("write", f"errno {errno.ENOSPC}", "IO"),
        ("write", f"signal {signal.SIGTERM:d}", "INTERRUPTED"),
    ]:
        assert code(llama, "o", "Q4_0", env=fault(calls, 0, what, FAULT_RANK=1)) == expected
