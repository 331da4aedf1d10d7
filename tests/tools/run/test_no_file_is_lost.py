"""What may be replaced, and what is left after kills, failed writes and changing inputs."""

import errno
import os
import random
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from model_files import contents, layers, write_imatrix, write_model, write_sparse

KILL = f"signal {signal.SIGKILL:d}"
ALL_CALLS = "write sync rename reserve remove"

#: A command that makes an earlier output, and one that replaces it.
JOBS = {
    "quantize": ("quantize in.gguf out.gguf Q8_0", "quantize in.gguf out.gguf Q4_0"),
    "quantize-shards": tuple(
        f"quantize --split-max-tensors 3 in.gguf out.gguf {preset}" for preset in ("Q8_0", "Q4_0")
    ),
    "split": (
        "quantize --split-max-tensors 3 in.gguf out.gguf Q8_0",
        "split --split-max-tensors 3 in.gguf out",
    ),
    "merge": ("quantize in.gguf out.gguf Q8_0", "merge --force set-00001-of-00002.gguf out.gguf"),
    "meta": ("quantize in.gguf out.gguf Q8_0", "meta set out.gguf general.name new"),
}
FIRST_SHARD = "out-00001-of-00003.gguf"


def files():
    return {name: data for name, data in contents(Path()).items() if data is not None}


class Job:
    def __init__(self, quantmill, name):
        earlier, self.words = (command.split() for command in JOBS[name])
        write_model("in.gguf", layers(8, "ffn_up"))
        quantmill("split", "--split-max-tensors", 4, "in.gguf", "set")
        quantmill(*earlier)
        self.before = files()
        quantmill(*self.words)
        self.after = files()
        assert self.before != self.after
        self.reset()

    def reset(self):
        for folder in Path().glob("*.quantmill-partial"):
            shutil.rmtree(folder)
        for name, data in self.before.items():
            if name.startswith("out"):
                Path(name).write_bytes(data)

    def check_nothing_is_lost_or_mixed(self):
        now = files()
        if now in (self.before, self.after):
            return
        assert FIRST_SHARD in self.before.keys() - now.keys()
        assert all(data in (self.before[name], self.after[name]) for name, data in now.items())
        aside = contents(Path("out.quantmill-partial")).values()
        assert all(now.get(name) == data or data in aside for name, data in self.before.items())


@pytest.fixture(params=JOBS)
def job(request, quantmill, in_memory_folder):
    return Job(quantmill, request.param)


def test_a_kill_at_any_moment_loses_nothing(quantmill, fault, count_calls, job):
    """At every call that changes a file, and then inside writes, at 50 moments or more."""
    moments = [(ALL_CALLS, at) for at in range(count_calls(ALL_CALLS, *job.words))]
    job.reset()
    inside = random.Random(1).sample(range(count_calls("bytes", *job.words)), 50)
    moments += [("bytes", at) for at in inside[: max(10, 50 - len(moments))]]
    for calls, at in moments:
        job.reset()
        quantmill(*job.words, env=fault(calls, at, KILL), status=-signal.SIGKILL)
        job.check_nothing_is_lost_or_mixed()
        quantmill(*job.words)
        assert contents(Path()) == job.after, (calls, at)


def test_a_failed_write_loses_nothing(quantmill, fault, count_calls, job):
    for at in random.Random(2).sample(range(count_calls("bytes", *job.words) - 100), 10):
        job.reset()
        result = quantmill(*job.words, env=fault("bytes", at, f"errno {errno.ENOSPC}"), status=1)
        assert "No space left on device" in result.stderr
        assert files() == job.before
        assert all(folder.name in result.stderr for folder in Path().glob("*partial"))
        quantmill(*job.words)
        assert contents(Path()) == job.after


@pytest.mark.parametrize("calls", ["rename", "sync", "reserve"])
def test_any_other_failed_call_leaves_the_earlier_output(quantmill, fault, count_calls, job, calls):
    # The last sync is that of the folder, when the output is already in place.
    for at in range(count_calls(calls, *job.words) - (calls == "sync")):
        job.reset()
        result = quantmill(*job.words, env=fault(calls, at, f"errno {errno.EIO}"), status=1)
        assert "Input/output error" in result.stderr
        assert files() == job.before


@pytest.mark.parametrize("rows", [2**17, 5 * 2**16])
def test_a_failed_sync_in_the_background_fails_the_run(quantmill, fault, rows):
    """The first starts after 64 MiB. The last sync hears of it, or else the second."""
    write_sparse(Path("in.gguf"), {"blk.0.ffn_up.weight": (rows, 256)})
    env = fault("flush", 0, f"errno {errno.EIO}")
    result = quantmill("merge", "in.gguf", "out.gguf", env=env, status=1)
    assert "cannot write: Input/output error" in result.stderr
    assert not Path("out.gguf").exists()


@pytest.mark.parametrize("job", ["quantize-shards"], indirect=True)
def test_a_set_cut_short_is_put_back_even_if_the_next_run_is_killed_or_fails(quantmill, fault, job):
    for first, second in ((a, b) for a in range(1, 6) for b in range(a)):
        job.reset()
        for at in (first, second):
            quantmill(*job.words, env=fault("rename", at, KILL), status=-signal.SIGKILL)
            job.check_nothing_is_lost_or_mixed()
        quantmill(*job.words, env=fault("reserve", 0, f"errno {errno.ENOSPC}"), status=1)
        assert files() == job.before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_with_a_message(quantmill, fault, many_pieces, number):
    def heed_signal():
        signal.signal(number, signal.SIG_DFL)

    args, env = (
        ["quantize", many_pieces, "out.gguf", "Q8_0"],
        fault("write", 9, f"signal {number:d}"),
    )
    assert quantmill(*args, env=env, status=1, preexec_fn=heed_signal).stderr == (
        "quantmill: interrupted; the same command resumes from the partial files in "
        "out.gguf.quantmill-partial\n"
    )
    assert files() == {}


def test_a_signal_before_the_run_ends_with_a_message(quantmill_path, llama):
    os.mkfifo("rules")
    command = [quantmill_path, "quantize", "--tensor-type-file", "rules", llama, "o", "Q8_0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process, Path("rules").open("w"):
        process.terminate()
        assert (process.stderr.read(), process.wait()) == (b"quantmill: interrupted\n", 1)


def test_the_file_size_limit_ends_with_a_message(quantmill, llama):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = quantmill("quantize", llama, "out.gguf", "Q8_0", status=1, preexec_fn=limit)
    assert "File too large" in result.stderr
    assert contents(Path()) == {}


@pytest.mark.parametrize("change", ["shrink", "write", "replace", "remove", "imatrix"])
def test_an_input_that_changes_ends_the_run(paused, many_pieces, change):
    source = Path(shutil.copy(many_pieces, "in.gguf"))
    imatrix = write_imatrix(Path("i.gguf"), {"blk.0.attn_v.weight": [1] * 256})
    os.utime(source, (1, 1))
    with paused("quantize", "--imatrix", imatrix, source, "out.gguf", "Q4_0") as process:
        if change == "shrink":
            os.truncate(source, 5000)
        elif change == "write":
            with source.open("r+b") as file:
                file.write(b"GGUF")
        elif change == "replace":
            Path(shutil.copy2(source, "new")).replace(source)
        else:
            (source if change == "remove" else imatrix).unlink()
    assert process.returncode == 1
    assert ".gguf: the file changed" in process.errors
    assert not list(Path().glob("out*"))


def test_an_output_may_be_no_input_under_any_name(quantmill, refused, llama):
    shutil.copy(llama, "in.gguf")
    shutil.copy(llama.with_suffix(".imatrix.gguf"), "i.gguf")
    Path("rules").write_text("ffn=Q8_0")
    quantmill("split", "--split-max-tensors", 11, "in.gguf", "set")
    first, second = sorted(Path().glob("set-*"))
    os.link("in.gguf", "hard.gguf")
    Path("soft.gguf").symlink_to("in.gguf")
    Path("here").symlink_to(".")
    cause = "the output is the same file as the input"
    for output in ("in.gguf", "hard.gguf", "soft.gguf", "here/in.gguf", "i.gguf", "rules", second):
        flags = ["--force", "--imatrix", "i.gguf", "--tensor-type-file", "rules", "--like", first]
        refused(cause, "quantize", *flags, "in.gguf", output, "Q8_0")
    refused(cause, "quantize", "--keep-split", "--force", first, "set.gguf", "Q8_0")
    refused(cause, "split", "--split-max-tensors", 12, first, "set")
    refused(cause, "merge", "--force", first, second)

    Path("out.gguf.quantmill-partial").mkdir()
    inside = shutil.copy(llama, "out.gguf.quantmill-partial/new-00001")
    refused("an input lies among", "quantize", inside, "out.gguf", "Q8_0")


def test_a_float_model_is_replaced_only_by_force(quantmill, refused, llama):
    shutil.copy(llama, "f16.gguf")
    quantmill("quantize", "f16.gguf", "q8.gguf", "Q8_0")
    refused("are the arguments swapped?", "quantize", "q8.gguf", "f16.gguf", "Q4_0")
    cut = ["--split-max-tensors", 99, "--no-tensor-first-split"]
    quantmill("split", *cut, "f16.gguf", "set")
    refused("float model", "quantize", *cut, "q8.gguf", "set.gguf", "Q4_0")
    refused("float model", "split", *cut, "q8.gguf", "set")
    refused("the file exists", "merge", "set-00001-of-00002.gguf", "q8.gguf")
    quantmill("quantize", "--force", "q8.gguf", "f16.gguf", "Q4_0")
    assert Path("f16.gguf").stat().st_size < Path("q8.gguf").stat().st_size


def test_only_a_regular_file_is_replaced(refused, llama):
    os.mkfifo("pipe")
    Path("folder").mkdir()
    Path("file").write_text("mine")
    Path("link").symlink_to("file")
    Path("dangling").symlink_to("absent")
    for output in ("pipe", "folder", "link", "dangling"):
        refused("not a regular file", "quantize", "--force", llama, output, "Q8_0")
        refused("not a regular file", "merge", "--force", llama, output)


def test_the_longest_file_name_works(quantmill, llama):
    quantmill("quantize", llama, "n" * 250 + ".gguf", "Q8_0")
    assert list(contents(Path())) == ["n" * 250 + ".gguf"]


def test_too_little_space_is_an_error_and_for_a_dry_run_a_warning(plan, refused, tmp_path_factory):
    rows = shutil.disk_usage(".").free // 1024  # As F32, rows of 512 take twice what is free.
    source = write_sparse(tmp_path_factory.mktemp("sparse") / "in.gguf", {"a.weight": (rows, 512)})
    assert "too little disk space" in plan(source, "out.gguf", "F32")["warnings"][0]
    refused("too little disk space", "quantize", source, "out.gguf", "F32", when_planning=False)
