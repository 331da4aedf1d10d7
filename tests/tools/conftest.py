import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager

import pytest
from model_files import contents, layers, write_model


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Idle threads otherwise spin, which is slow where the cores have other work.
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")


@pytest.fixture
def in_memory_folder(in_empty_folder, monkeypatch):
    """For tests that sync thousands of small files."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        monkeypatch.chdir(folder)
        yield


@pytest.fixture(scope="session")
def llama(skeleton):
    return skeleton("tiny-llama", "--random", "--tokenizer")


@pytest.fixture(scope="session")
def moe(skeleton):
    return skeleton("tiny-moe", "--random", "--tokenizer")


@pytest.fixture(scope="session")
def architectures(peer, tmp_path_factory):
    """The tiny model that llama.cpp's own tests write for each architecture."""
    folder = tmp_path_factory.mktemp("architectures")
    peer("test-llama-archs", "-s", 1, "-o", folder)
    paths = sorted(folder.glob("*.gguf"))
    assert len(paths) >= 150
    yield paths
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def many_pieces(tmp_path_factory):
    """A model of 41 pieces, in which the last tensor has several."""
    tensors = layers(19, "attn_v", "ffn_down", shape=(512, 256))
    tensors |= {"blk.19.ffn_up.weight": layers(1, "x", shape=(17000, 256))["blk.0.x.weight"]}
    return write_model(tmp_path_factory.mktemp("pieces") / "pieces.gguf", tensors)


@pytest.fixture(scope="session")
def plan(quantmill):
    """plan(*args): the JSON of a dry run of quantize, with `types` and `reasons` by tensor."""

    def dry_run(*args):
        result = json.loads(quantmill("quantize", "--dry-run", "--json", *args).stdout)
        result["types"] = {tensor["name"]: tensor["type"] for tensor in result["tensors"]}
        result["reasons"] = {tensor["name"]: tensor["reason"] for tensor in result["tensors"]}
        return result

    return dry_run


@pytest.fixture
def refused(quantmill, tmp_path):
    """refused("cause", *args): the command fails with one line that says so, and changes no file.

    Its dry run fails alike, unless the cause lies in the weights.
    """

    def check(cause, *args, when_planning=True):
        before = contents(tmp_path)
        result = quantmill(*args, status=1)
        assert cause in result.stderr
        assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
        if when_planning:
            assert quantmill(args[0], "--dry-run", *args[1:], status=1).stderr == result.stderr
        assert contents(tmp_path) == before

    return check


@pytest.fixture(scope="session")
def fault(built):
    """fault("rename", 2, "signal 9"): an environment in which that happens. See faults.cpp."""

    def environment(calls, at="", what="", **more):
        settings = {"FAULT_CALLS": calls, "FAULT_AT": at, "FAULT": what, **more}
        preload = {"LD_PRELOAD": built("lib/libfaults.so")}
        asan = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
        return {name: str(value) for name, value in (settings | preload | asan).items()}

    return environment


@pytest.fixture(scope="session")
def count_calls(quantmill, fault, tmp_path_factory):
    """count_calls("bytes", *args): runs the command, and says how many there were."""

    def count(calls, *args):
        total = tmp_path_factory.mktemp("count") / "total"
        quantmill(*args, env=fault(calls, FAULT_TOTAL=total))
        return int(total.read_text())

    return count


@pytest.fixture(scope="session")
def paused(quantmill_path, fault):
    """`with paused(*args) as process`: the command stands still at its tenth write.

    After the block it has run to its end, and `process.errors` is its standard error.
    """

    @contextmanager
    def pause(*args, **settings):
        env = os.environ | fault("write", 10, f"signal {signal.SIGSTOP:d}", **settings)
        command = [str(word) for word in (quantmill_path, *args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=env, **pipes) as process:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            try:
                yield process
            finally:
                process.send_signal(signal.SIGCONT)
                process.errors = process.communicate(timeout=60)[1]

    return pause
