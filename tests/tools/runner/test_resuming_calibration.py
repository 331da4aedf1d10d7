"""A calibration that was cut short goes on, and gives the files of an unbroken one."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import gguf
import pytest
from model_files import contents

FLAGS = ["--text-only", "--save-text", "own.jsonl", "--json"]
STATE = Path("c.unfinished")
SUMS = STATE / "sums.quantmill-piece"
FEEDBACK = STATE / "feedback-1-0.quantmill-piece"


@pytest.fixture(scope="module")
def long_text(text, tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.txt"
    path.write_text(text.read_text() * 8)
    return path


@pytest.fixture(scope="module")
def finish(quantmill, built, llama, long_text):
    """finish(folder, *flags): runs to the end there, and returns the JSON and the files."""
    built("bin/quantmill-calibrate")

    def run(folder, *flags):
        words = [llama, long_text, "-o", "c.gguf", "-c", 64, "-t", 1, *FLAGS, *flags]
        return json.loads(quantmill("calibrate", *words, cwd=folder).stdout), contents(folder)

    return run


@pytest.fixture(scope="module")
def unbroken(finish, tmp_path_factory):
    return finish(tmp_path_factory.mktemp("unbroken"))[1]


@pytest.fixture(scope="module")
def cut_short(quantmill_path, finish, llama, long_text):
    """cut_short(folder, signal): sends that once two stages are saved; returns stderr."""

    def run(folder, number):
        words = [quantmill_path, "calibrate", llama, long_text, "-o", "c.gguf", "-c", 64, "-t", 1]
        command = [str(word) for word in words + FLAGS]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
            # A fast machine must be held back, or it would finish first.
            while process.poll() is None and not (folder / FEEDBACK).exists():
                process.send_signal(signal.SIGCONT)
                time.sleep(0.02)
                process.send_signal(signal.SIGSTOP)
                time.sleep(0.002)
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            errors = process.communicate(timeout=60)[1]
        assert process.returncode != 0
        assert not (folder / "c.gguf").exists()
        return errors

    return run


@pytest.fixture(scope="module")
def state_of_a_killed_run(cut_short, tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")
    cut_short(folder, signal.SIGKILL)
    return folder / STATE


@pytest.fixture
def state(state_of_a_killed_run):
    shutil.copytree(state_of_a_killed_run, STATE)


def test_after_a_kill(finish, state, unbroken, tmp_path):
    said, files = finish(tmp_path)
    assert said["calibration"]["resumed_tokens"] > 0
    assert files == unbroken


def test_after_a_request_to_stop(cut_short, finish, unbroken, tmp_path):
    assert f"the same command resumes from {STATE}" in cut_short(tmp_path, signal.SIGTERM)
    said, files = finish(tmp_path)
    assert said["calibration"]["resumed_tokens"] > 0
    assert files == unbroken


@pytest.mark.parametrize("piece", [SUMS, FEEDBACK])
@pytest.mark.parametrize("damage", ["cut", "value"])
def test_a_damaged_piece_is_not_used(finish, state, unbroken, tmp_path, damage, piece):
    if damage == "cut":
        os.truncate(piece, piece.stat().st_size // 2)
    else:
        largest = max(gguf.GGUFReader(piece, "r+").tensors, key=lambda tensor: tensor.n_bytes)
        largest.data.view("uint8")[101] ^= 1
    said, files = finish(tmp_path)
    assert said["warnings"] == [f"{piece} was damaged, so its work was done again"]
    assert files == unbroken


def test_the_state_of_other_options_is_not_used(finish, state, tmp_path):
    said, _ = finish(tmp_path, "--seed", 1)
    assert said["calibration"]["resumed_tokens"] == 0
    assert not STATE.exists()


def test_the_state_stays_until_the_outputs_are_in_place(calibrate, fault, state, llama, long_text):
    calibrate(llama, long_text, "c.gguf", *FLAGS, env=fault("write", 0, "errno 5"), status=1)
    assert STATE.exists()


def test_another_file_of_that_name_is_kept(calibrate, llama):
    STATE.write_text("notes")
    assert "move the file away" in calibrate(llama, None, "c.gguf", status=1).stderr
    assert STATE.read_text() == "notes"


def test_other_files_in_a_folder_of_that_name_are_kept(calibrate, llama):
    STATE.mkdir()
    (STATE / "notes.txt").write_text("notes")
    calibrate(llama, None, "c.gguf", "--chunks", 2)
    assert contents(STATE) == {"notes.txt": b"notes"}
