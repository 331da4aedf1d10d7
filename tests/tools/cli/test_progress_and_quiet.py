"""--progress and --quiet."""

import json
import os
import pty
import subprocess
from itertools import groupby

import pytest

#: The rule matches nothing, which is a warning.
WARNS = ["--force", "--tensor-type", "none=Q8_0"]


def events_of(result):
    return [json.loads(line) for line in result.stderr.splitlines()]


def stages_of(result):
    """Checks that each stage goes up to 1, and lists them."""
    stages = []
    steps = [event for event in events_of(result) if event["event"] == "progress"]
    for stage, events in groupby(steps, lambda event: event["stage"]):
        done = [event["done"] for event in events]
        assert done == sorted(done)
        assert (done[-1], done.count(1)) == (1, 1)
        stages.append(stage)
    return stages


def test_all_of_standard_error_is_events(quantmill, many_pieces):
    result = quantmill("quantize", "--progress", "json", *WARNS, many_pieces, "o.gguf", "Q4_0")
    warning, first = events_of(result)[0], events_of(result)[-2]
    assert warning["event"] == "warning"
    assert "none" in warning["message"]
    assert first.keys() == {"event", "stage", "done", "resumed", "seconds", "seconds_left"}
    assert stages_of(result) == ["write"]
    assert "Done" in result.stdout


def test_a_failure_is_the_last_event_and_ends_no_stage(quantmill, many_pieces, fault):
    words = ["quantize", "--progress=json", many_pieces, "o.gguf", "Q4_0"]
    *steps, last = events_of(quantmill(*words, env=fault("write", 9, "signal 2"), status=1))
    assert (last["event"], last["code"]) == ("error", "INTERRUPTED")
    assert all(step["done"] < 1 for step in steps)
    assert events_of(quantmill(*words))[-1]["resumed"] > 0
    for result in (
        quantmill(*words, "--wrong", status=1),
        quantmill(*words, env=fault("map", 0, "signal 2"), status=1),
    ):
        assert [event["event"] for event in events_of(result)] == ["error"]


def test_a_calibration_is_a_stage_and_can_be_quiet(quantmill, built, llama):
    built("bin/quantmill-calibrate")
    words = ["quantize", "--calibrate", "-c", 32, "--chunks", 1, "-t", 1, llama, "o.gguf", "Q4_0"]
    result = quantmill(*words, "--quiet", "--progress", "json")
    assert (stages_of(result), result.stdout) == (["calibrate", "write"], "")


def test_quiet_keeps_errors_answers_and_the_objects_warnings(quantmill, llama):
    words = ["quantize", "-q", *WARNS, llama, "o.gguf", "Q4_0"]
    result = quantmill(*words)
    assert (result.stdout, result.stderr) == ("", "")
    result = quantmill(*words, "--json")
    assert (len(json.loads(result.stdout)["warnings"]), result.stderr) == (1, "")
    assert "Dry run" in quantmill(*words, "--dry-run").stdout
    assert quantmill("--quiet", "info", llama).stdout == quantmill("info", llama).stdout
    assert "absent" in quantmill("info", "--quiet", "absent", status=1).stderr


@pytest.mark.parametrize(
    ("flag", "draws"), [("--progress=auto", True), ("--progress=none", False), ("--quiet", False)]
)
def test_the_bar_can_be_switched_off(quantmill, llama, flag, draws):
    screen, terminal = pty.openpty()
    pipes = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": terminal}
    quantmill("split", flag, llama, "out", **pipes)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 1 << 16)
    os.close(terminal)
    os.close(screen)
    assert (shown != b"end") == draws
