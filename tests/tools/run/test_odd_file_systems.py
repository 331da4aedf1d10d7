"""File systems without locks or reservations, and names at their limit."""

import errno
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from model_files import contents

PARTIAL = Path("out.gguf.quantmill-partial")
NO_LOCKS = {"FAULT_LACKS": f"flock {errno.ENOLCK}"}


@pytest.fixture
def words(many_pieces):
    return ["quantize", many_pieces, "out.gguf", "Q8_0"]


@pytest.mark.parametrize("call", ["flock", "fallocate"])
@pytest.mark.parametrize("cause", ["ENOSYS", "ENOLCK", "EINVAL", "EOPNOTSUPP", "EPERM"])
def test_a_run_does_without_a_call(quantmill, fault, llama, call, cause):
    quantmill("quantize", llama, "usual.gguf", "Q8_0")
    env = fault("", FAULT_LACKS=f"{call} {getattr(errno, cause)}")
    quantmill("quantize", llama, "out.gguf", "Q8_0", env=env)
    assert contents(Path()) == dict.fromkeys(
        ["out.gguf", "usual.gguf"], Path("usual.gguf").read_bytes()
    )


@pytest.mark.parametrize(
    ("first", "second"), [(NO_LOCKS, NO_LOCKS), ({}, NO_LOCKS), (NO_LOCKS, {})]
)
def test_a_second_run_is_refused_without_locks(quantmill, fault, paused, words, first, second):
    with paused(*words, **first) as process:
        before = contents(PARTIAL)
        result = quantmill(*words[:-1], "Q4_0", env=fault("", **second), status=1)
        assert "out.gguf: another run is writing this output" in result.stderr
        assert contents(PARTIAL) == before
    assert process.returncode == 0
    assert list(contents(Path())) == ["out.gguf"]


@pytest.fixture
def killed(quantmill_path, fault, words):
    """`with killed(settings) as claim`: a run has died, and nobody has waited for it yet."""

    @contextmanager
    def kill(settings):
        env = os.environ | fault("write", 20, f"signal {signal.SIGKILL:d}", **settings)
        with subprocess.Popen([quantmill_path, *words], env=env) as process:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            (claim,) = PARTIAL.glob("lock.*")
            yield claim

    return kill


def rename_parts(claim, **changes):
    start, name = claim.name.split("@")
    parts = dict(zip(["host", "boot", "space", "number", "start"], name.split("+"), strict=True))
    return claim.rename(claim.with_name(start + "@" + "+".join((parts | changes).values())))


@pytest.mark.parametrize(
    "changes", [{}, {"boot": "earlier"}, {"number": str(os.getpid())}, {"number": "2147483647"}]
)
def test_a_killed_run_resumes_without_locks(quantmill, fault, killed, words, changes):
    with killed(NO_LOCKS) as claim:
        rename_parts(claim, **changes)
        assert "from an earlier run" in quantmill(*words, env=fault("", **NO_LOCKS)).stdout
    assert list(contents(Path())) == ["out.gguf"]


@pytest.mark.parametrize("changes", [{"host": "other", "boot": "other"}, {"space": "1"}])
def test_only_a_lock_tells_that_a_run_out_of_sight_has_ended(
    quantmill, fault, killed, words, changes
):
    with killed({}) as claim:
        claim = rename_parts(claim, **changes)
    result = quantmill(*words, env=fault("", **NO_LOCKS), status=1)
    assert result.stderr.endswith(f"if it has ended, remove {claim}\n")
    assert "from an earlier run" in quantmill(*words).stdout


def test_presets_with_a_long_stem_have_a_partial_folder_each(quantmill, fault, llama):
    stem = "é" * 122
    Path(stem + ".gguf").symlink_to(llama)
    Path("q").mkdir()
    words = ["quantize", stem + ".gguf", "q/", "Q4_0,Q8_0"]
    quantmill(*words, env=fault("rename", 0, f"errno {errno.EIO}"), status=1)
    assert len({os.fsencode(path).decode() for path in Path("q").iterdir()}) == 2
    quantmill(*words)
    assert list(contents(Path("q"))) == [f"{stem}-Q4_0.gguf", f"{stem}-Q8_0.gguf"]
