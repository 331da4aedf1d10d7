"""Standard streams that are closed, broken, full or narrow."""

import os
import pty
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from model_files import layers, write_model

#: The rule matches nothing, so a warning is printed before the run.
WARNS = ["quantize", "--force", "--tensor-type", "none=Q8_0", "in.gguf", "out.gguf", "Q4_0"]


def break_pipe(number):
    reader, writer = os.pipe()
    os.close(reader)
    os.dup2(writer, number)


DAMAGES = {
    "closed": lambda: os.close(2),
    "closed with the input": lambda: (os.close(0), os.close(2)),
    "broken": lambda: break_pipe(2),
    "full": lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), 2),
}


@pytest.fixture
def usual(quantmill):
    write_model("in.gguf", layers(2, "ffn_up"))
    assert "warning" in quantmill(*WARNS).stderr
    data = Path("out.gguf").read_bytes()
    Path("out.gguf").unlink()
    return data


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_run_outlives_its_standard_error(quantmill, usual, damage):
    assert "Done" in quantmill(*WARNS, preexec_fn=DAMAGES[damage]).stdout
    assert Path("out.gguf").read_bytes() == usual
    quantmill("info", "absent.gguf", preexec_fn=DAMAGES[damage], status=1)


def test_a_summary_that_cannot_be_printed_is_a_failure_that_harms_no_file(quantmill, usual):
    assert "standard output" in quantmill(*WARNS, preexec_fn=lambda: os.close(1), status=1).stderr
    assert Path("out.gguf").read_bytes() == usual


def test_a_reader_that_leaves_ends_the_command_quietly(quantmill, llama):
    result = quantmill("info", llama, preexec_fn=lambda: break_pipe(1), status=-signal.SIGPIPE)
    assert result.stderr == ""


@pytest.mark.parametrize("columns", [1, 4, 20, 31, 45, 200])
def test_the_bar_fits_the_terminal(quantmill, many_pieces, columns):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    pipes = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": terminal}
    quantmill("quantize", many_pieces, "out.gguf", "IQ3_S", **pipes)
    os.close(terminal)
    lines = os.read(screen, 1 << 16).split(b"\n")[-1].replace(b"\x1b[K", b"").split(b"\r")
    os.close(screen)
    assert max(map(len, lines)) < columns
    assert lines[1].startswith(b"[-----") == (columns > 30)
    assert lines[1].endswith(b"0%") == (columns > 4)
