"""Outputs that are cloned from their input. The faults' library imitates a file system that can."""

import errno
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from model_files import contents, layers, tensors_of, write_model

ALL_CALLS = "write sync rename reserve remove"
EDIT = ["meta", "set", "m.gguf", "count", "2"]


@pytest.fixture
def model():
    # Gaps follow the two short tensors.
    tensors = {"first": np.ones(3, np.float32), **layers(4, "ffn_up"), "last": np.ones(1, np.int8)}
    return write_model(Path("m.gguf"), tensors, {"count": 1})


@pytest.fixture
def is_cloned(quantmill, fault, tmp_path_factory):
    """Runs a command without clones and with them, which must give the same files."""

    def run(*words, clones=9):
        before, results = contents(Path()), []
        for settings in ({}, {"FAULT_CLONES": clones}):
            for path in Path().iterdir():
                path.unlink()
            for name, data in before.items():
                Path(name).write_bytes(data)
            total = tmp_path_factory.mktemp("count") / "total"
            quantmill(*words, env=fault("bytes", FAULT_TOTAL=total, **settings))
            results.append((contents(Path()), int(total.read_text())))
        (copied, bytes_copying), (cloned, bytes_cloning) = results
        assert cloned == copied != before
        assert bytes_cloning == bytes_copying or bytes_cloning < 2000 < bytes_copying
        return bytes_cloning < bytes_copying

    return run


def test_only_bytes_that_stay_in_place_are_cloned(is_cloned, model):
    assert is_cloned(*EDIT)
    assert is_cloned("meta", "set", model, "count", 3, "-o", "copy.gguf")
    assert not is_cloned("meta", "set", model, "general.name", "longer" * 9)
    assert not is_cloned("split", "--split-max-tensors", 3, model, "s")


def test_values_that_are_converted_or_checked_are_not_cloned(quantmill, is_cloned):
    write_model("in.gguf", layers(4, "ffn_up"))
    quantmill("quantize", "in.gguf", "m.gguf", "F16")
    assert not is_cloned("quantize", "m.gguf", "same-size.gguf", "BF16")
    assert not is_cloned("quantize", "m.gguf", "same.gguf", "F16")


@pytest.mark.parametrize("place", ["first", "last", "beyond"])
def test_stray_bytes_of_the_input_are_not_passed_on(is_cloned, model, place):
    data = bytearray(model.read_bytes())
    if place == "beyond":
        data += b"more"
    else:
        data[tensors_of(model)[place].data_offset + 20] = 1
    model.write_bytes(data)
    assert not is_cloned(*EDIT)


@pytest.mark.parametrize("clones", [0, 1, 2])
def test_a_set_is_copied_unless_every_clone_succeeds(quantmill, is_cloned, model, clones):
    quantmill("split", "--split-max-tensors", 3, "--no-tensor-first-split", model, "s")
    words = "meta", "set", "s-00001-of-00003.gguf", "general.name", "longer" * 9, "-o", "t"
    assert is_cloned(*words, clones=clones) == (clones == 2)


@pytest.mark.parametrize("next_run", [{}, {"FAULT_CLONES": 1}])
def test_a_kill_at_any_moment_loses_nothing(quantmill, fault, model, next_run):
    before = model.read_bytes()
    quantmill(*EDIT, env=fault(ALL_CALLS, FAULT_CLONES=1, FAULT_TOTAL="total"))
    calls, after = int(Path("total").read_text()), model.read_bytes()
    Path("total").unlink()
    for at in range(calls):
        model.write_bytes(before)
        env = fault(ALL_CALLS, at, f"signal {signal.SIGKILL:d}", FAULT_CLONES=1)
        quantmill(*EDIT, env=env, status=-signal.SIGKILL)
        assert model.read_bytes() in (before, after)
        quantmill(*EDIT, env=fault("", **next_run))
        assert contents(Path()) == {"m.gguf": after}


@pytest.mark.parametrize("call", ["write", "sync"])
def test_a_failure_after_the_clone_leaves_the_input(quantmill, fault, model, call):
    before = contents(Path())
    env = fault(call, 1 if call == "write" else 0, f"errno {errno.EIO}", FAULT_CLONES=1)
    assert "Input/output error" in quantmill(*EDIT, env=env, status=1).stderr
    assert contents(Path()) == before


def test_an_input_that_changes_while_it_is_cloned_ends_the_run(quantmill_path, fault, model):
    os.utime(model, (1, 1))
    env = os.environ | fault("reserve", 0, f"signal {signal.SIGSTOP:d}", FAULT_CLONES=1)
    command = [quantmill_path, *EDIT, "-o", "out.gguf"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        with model.open("r+b") as file:
            file.write(b"GGUF")
        process.send_signal(signal.SIGCONT)
        assert "m.gguf: the file changed" in process.communicate(timeout=60)[1]
    assert list(contents(Path())) == ["m.gguf"]
