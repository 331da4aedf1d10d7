"""quantmill.exe under Wine, against the Linux build. `.ci/run windows` runs this."""

import errno
import fcntl
import os
import pty
import re
import shutil
import signal
import struct
import subprocess
import termios
import zipfile
from pathlib import Path

import pytest
from model_files import layers, write_model

pytestmark = pytest.mark.usefixtures("in_foreign_folder")

BIG = "Большая.gguf"


@pytest.fixture(scope="session")
def exe(source_dir, tmp_path_factory):
    """The program of the zip, away from its build."""
    folder = tmp_path_factory.mktemp("Программы")
    newest = max(source_dir.glob("dist/quantmill-*-windows-x64.zip"), key=os.path.getmtime)
    zipfile.ZipFile(newest).extractall(folder)
    return next(folder.glob("*/bin/quantmill.exe"))


@pytest.fixture(scope="session")
def windows(run, exe):
    return lambda *args, **options: run("wine", exe, *args, **options)


@pytest.fixture
def fault(built):
    """Wine turns the program's writes into Linux's, where the library of faults meets them."""

    def environment(calls, at, what):
        library = str(built("lib/libfaults.so"))
        return {"LD_PRELOAD": library, "FAULT_CALLS": calls, "FAULT_AT": str(at), "FAULT": what}

    return environment


@pytest.fixture
def big(quantmill, skeleton):
    """Makes a model of many pieces, and returns Linux's Q4_K_M of it."""
    shutil.copy(skeleton("smollm2-135m", "--random", "--layers", "2"), BIG)
    quantmill("quantize", BIG, "linux.gguf", "Q4_K_M")
    return Path("linux.gguf").read_bytes()


def test_it_needs_only_the_libraries_of_windows(run, exe):
    imports = re.findall(r"DLL Name: (\S+)", run("x86_64-w64-mingw32-objdump", "-p", exe).stdout)
    own = {"advapi32.dll", "bcrypt.dll", "kernel32.dll", "msvcrt.dll", "shell32.dll"}
    assert {"kernel32.dll"} <= {name.lower() for name in imports} <= own


def test_jobs_give_the_bytes_of_linux(windows, compare_jobs):
    compare_jobs(windows)


def test_paths_may_have_a_drive_and_backslashes(windows):
    write_model("in.gguf", layers(2, "ffn_up"))
    folder = "Z:" + str(Path.cwd()).replace("/", "\\")
    windows("quantize", f"{folder}\\in.gguf", f"{folder}\\", "Q8_0,Q4_0")
    assert len(list(Path().glob("*Q[48]_0.gguf"))) == 2
    assert "нет.gguf: No such file" in windows("info", "нет.gguf", status=1).stderr
    assert "same file" in windows("quantize", "in.gguf", "IN.GGUF", "Q8_0", status=1).stderr


def test_a_file_may_pass_4_gib(quantmill, windows, skeleton):
    model = skeleton("llama-3-8b")
    with model.open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(struct.pack("<f", 1.5))
    last = re.findall(r'"name": "(\S+\.weight)"', quantmill("info", "--json", model).stdout)[-1]
    for name, program in (("linux", quantmill), ("windows", windows)):
        program("export", model, f"{name}.safetensors", "--tensor", last)
    assert any(Path("linux.safetensors").read_bytes()[-4:])
    assert Path("windows.safetensors").read_bytes() == Path("linux.safetensors").read_bytes()


def test_a_killed_run_resumes(windows, fault, big):
    words = ["quantize", BIG, "выход.gguf", "Q4_K_M"]
    kill = fault("bytes", len(big) * 9 // 10, f"signal {signal.SIGKILL:d}")
    windows(*words, env=kill, status=-signal.SIGKILL)
    assert not Path("выход.gguf").exists()
    # A run that began anew would meet this fault.
    windows(*words, env=fault("bytes", len(big) // 2, f"errno {errno.ENOSPC}"))
    assert Path("выход.gguf").read_bytes() == big
    assert not list(Path().glob("*quantmill-*"))


@pytest.mark.parametrize(
    "words",
    [
        f"quantize {BIG} linux.gguf Q8_0",
        "meta set linux.gguf general.name new",
        f"split --split-max-tensors 8 {BIG} часть",
    ],
)
def test_an_earlier_output_survives_a_failed_write(quantmill, windows, fault, big, words):
    quantmill("quantize", "--split-max-tensors", 8, BIG, "часть.gguf", "Q8_0")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    full = fault("bytes", len(big) // 2, f"errno {errno.ENOSPC}")
    assert "No space left" in windows(*words.split(), env=full, status=1).stderr
    assert all(path.read_bytes() == data for path, data in before.items())
    windows(*words.split())
    assert set(Path().iterdir()) == set(before)
    assert any(path.read_bytes() != data for path, data in before.items())


def test_a_second_run_is_refused(windows, exe, fault, big):
    words = ["quantize", BIG, "out.gguf", "Q4_K_M"]
    pause = fault("bytes", len(big) // 2, f"signal {signal.SIGSTOP:d}")
    with subprocess.Popen(["wine", exe, *words], env=os.environ | pause) as first:
        assert os.WIFSTOPPED(os.waitpid(first.pid, os.WUNTRACED)[1])
        second = windows(*words, status=None)
        first.send_signal(signal.SIGCONT)
    assert (first.returncode, second.returncode) == (0, 1)
    assert "another run" in second.stderr
    assert Path("out.gguf").read_bytes() == big


def test_a_console_shows_the_bar_and_ctrl_c_keeps_the_work(exe, skeleton):
    """The job is long, and is stopped as soon as its bar shows some work."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 200, 0, 0))
    model = skeleton("llama-3.2-1b")
    words = ["quantize", model, "выход.gguf", "IQ2_XS", "-t", "1"]
    words += ["--imatrix", model.with_suffix(".imatrix.gguf")]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = ["timeout", "--foreground", "-sKILL", "200", "setsid", "--ctty", "wine", exe, *words]
    shown = b""
    with subprocess.Popen(
        command, env=os.environ | {"QUANTMILL_ISA": "baseline"}, **streams
    ) as program:
        os.close(theirs)
        while b"left" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"\x03")
        while b"quantmill-partial" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert program.returncode == 1
    assert re.search(rb"\[[#-]{40}\]", shown)
    assert "выход".encode() in shown
    assert [path.name for path in Path().iterdir()] == ["выход.gguf.quantmill-partial"]
