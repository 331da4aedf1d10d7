"""quantmill quantize --calibrate."""

import json
import signal
from pathlib import Path

import pytest
from checkpoints import write_checkpoint
from model_files import contents, keys_of, types_of

BRIEF = ["--calibrate", "-c", 64, "--chunks", 8, "-t", 1]
# A calibration that would take days, so whatever ends was decided before it.
ENDLESS = ["--calibrate", "--chunks", 1 << 24]


@pytest.fixture(autouse=True)
def needs_the_runner(built):
    built("bin/quantmill-calibrate")


@pytest.mark.parametrize("target", [["Q3_K_M"], ["--target-bpw", 4]])
def test_it_equals_the_two_commands(quantmill, calibrate, llama, text, tmp_path, target):
    flags = ["--text", text, "--text-only", "--seed", 3, "--json"]
    said = json.loads(quantmill("quantize", llama, "one.gguf", *target, *BRIEF, *flags).stdout)
    assert said["calibration"]["text_tokens"] == 512
    assert contents(tmp_path).keys() == {"one.gguf"}
    calibrate(llama, text, "calibration.gguf", "--chunks", 8, *flags[2:])
    quantmill("quantize", llama, "two.gguf", *target, "--imatrix", "calibration.gguf")
    assert Path("one.gguf").read_bytes() == Path("two.gguf").read_bytes()


def test_several_presets_of_a_folder_with_the_calibration_kept(quantmill):
    out, folder = Path("out"), write_checkpoint("folder")
    out.mkdir()
    quantmill("quantize", folder, "out/", "Q4_0,Q5_0", *BRIEF, "--save-imatrix", "kept.gguf")
    assert contents(out).keys() == {"folder-Q4_0.gguf", "folder-Q5_0.gguf"}
    quantmill("quantize", folder, "again.gguf", "Q5_0", "--imatrix", "kept.gguf")
    assert Path("again.gguf").read_bytes() == (out / "folder-Q5_0.gguf").read_bytes()


def test_a_dry_run_shows_the_types_and_does_not_calibrate(quantmill, plan, llama, tmp_path):
    planned = plan(llama, "q.gguf", "IQ2_XS", *ENDLESS)
    assert "other types" in plan(llama, "q.gguf", "--target-bpw", 4, *ENDLESS)["warnings"][-1]
    assert contents(tmp_path) == {}
    quantmill("quantize", llama, "q.gguf", "IQ2_XS", *BRIEF)
    assert planned["types"] == types_of("q.gguf")


def test_floats_need_no_calibration(quantmill, llama):
    assert "nothing is calibrated" in quantmill("quantize", llama, "f.gguf", "F16", *ENDLESS).stderr
    assert "quantize.imatrix.file" not in keys_of("f.gguf")


def test_what_can_fail_fails_first(refused, quantmill, fault, llama, tmp_path):
    Path("notes.txt").write_text("notes")
    for cause, *words in [
        ("--force", "notes.txt", "Q4_0"),
        ("same file as the input", "notes.txt", "Q4_0", "--text", "notes.txt", "--force"),
        ("no such folder", "absent/q.gguf", "Q4_0"),
        ("cannot be met", "q.gguf", "--target-size", "1K"),
        ("matches no tensor", "q.gguf", "Q4_0", "--tensor-type", "absent=Q8_0"),
        ("absent.txt", "q.gguf", "Q4_0", "--text", "absent.txt"),
        ("--force", "q.gguf", "Q4_0", "--save-imatrix", "notes.txt"),
        ("two outputs", "q.gguf", "Q4_0", "--save-imatrix", "q.gguf"),
        ("no such folder", "q.gguf", "Q4_0", "--report", "absent/r.html"),
        ("excludes", "q.gguf", "Q4_0", "--imatrix", "notes.txt"),
    ]:
        refused(cause, "quantize", llama, *words, *ENDLESS)
    refused("requires --calibrate", "quantize", llama, "q.gguf", "Q4_0", "--text", "notes.txt")
    for free in (4096, 2 << 20):
        full = fault("", FAULT_FREE=free)
        result = quantmill("quantize", llama, "q.gguf", "Q4_0", *ENDLESS, env=full, status=1)
        assert "too little disk space" in result.stderr
    assert contents(tmp_path).keys() == {"notes.txt"}


@pytest.mark.parametrize(("more", "calibrates_again"), [([], False), (["--seed", 1], True)])
def test_an_interrupted_command_keeps_its_calibration(
    quantmill, fault, llama, tmp_path, more, calibrates_again
):
    words = ["quantize", llama, "q.gguf", "Q4_K_M", *BRIEF]
    # The output is the last file to get room, after any saved states and the calibration's two.
    for earlier_files in range(2, 10):
        stop = fault("reserve", earlier_files, f"signal {signal.SIGTERM:d}")
        if "the calibration is kept" in quantmill(*words, env=stop, status=1).stderr:
            break
    said = json.loads(quantmill(*words, *more, "--json").stdout)
    assert ("calibration" in said) == calibrates_again
    resumed = contents(tmp_path)
    quantmill(*words, *more)
    assert resumed == contents(tmp_path) == {"q.gguf": Path("q.gguf").read_bytes()}
