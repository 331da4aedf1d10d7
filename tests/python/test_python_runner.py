"""Calibrating, evaluating and reporting from Python."""

import json
import shutil
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

BRIEF = {"ctx_size": 64, "chunks": 2, "threads": 1}
BRIEF_FLAGS = ["-c", 64, "--chunks", 2, "-t", 1]


@pytest.fixture(autouse=True)
def sample(data_dir, source_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(source_dir / "LICENSE", "-text.txt")
    shutil.copy(data_dir / "sample.gguf", "m.gguf")


@pytest.fixture
def runner(built):
    built("bin/quantmill-calibrate")


@pytest.mark.usefixtures("runner")
def test_calibrating_writes_what_the_command_does(qm, quantmill):
    Path("a").mkdir()
    quantmill("calibrate", "m.gguf", "./-text.txt", "--text-only", *BRIEF_FLAGS, "-o", "a/c.gguf")
    seen = []
    answer = qm.calibrate(
        "m.gguf", Path("c.gguf"), "-text.txt", text_only=True, progress=seen.append, **BRIEF
    )
    assert answer["calibration"]["text_tokens"] == 128
    assert (seen[0], seen[-1], seen.count(1), sorted(seen)) == (0, 1, 1, seen)
    for name in ("c.gguf", "c.feedback.gguf"):
        assert Path(name).read_bytes() == Path("a", name).read_bytes()


@pytest.mark.usefixtures("runner")
def test_a_calibrated_ladder_is_evaluated_and_reported(qm, quantmill):
    Path("q4").mkdir()
    Path("again").mkdir()
    ladder = {"target_bpw": [4.5, 5], "tensor_types": {"attn_output": "Q8_0"}, "measure": True}
    made = qm.quantize(
        "m.gguf", "q4", ["Q4_0"], calibrate=True, save_imatrix="c.gguf", **ladder, **BRIEF
    )
    assert made.calibration["own_tokens"] > 0
    again = qm.quantize("m.gguf", "again", ["Q4_0"], imatrix="c.gguf", **ladder)
    assert [path.name for path in made.files] == ["m-Q4_0.gguf", "m-4.5bpw.gguf", "m-5bpw.gguf"]
    assert [p.read_bytes() for p in made.files] == [p.read_bytes() for p in again.files]
    assert [row._replace(file=row.file.name) for row in made.tensors] == [
        row._replace(file=row.file.name) for row in again.tensors
    ]

    losses = qm.evaluate("m.gguf", made.files, text=["-text.txt"], **BRIEF)
    words = ["m.gguf", *made.files, "--text=-text.txt", *BRIEF_FLAGS, "--json"]
    assert losses == json.loads(quantmill("eval", *words).stdout)
    answer = qm.report("q4", "r.html", eval=losses, base="m.gguf")
    assert {file["name"]: file["losses"][0]["kld"] for file in answer["files"]} == {
        Path(file["path"]).name: file["kld"] for file in losses["files"]
    }
    assert "with error feedback" in answer["markdown"]
    assert Path("r.html").read_text().count("<circle") == 3


@pytest.mark.usefixtures("runner")
def test_an_exception_from_the_callback_stops_the_runner(qm):
    calls = []

    def stop_once_it_runs(done):
        calls.append(done)
        if len(calls) > 1:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        qm.calibrate("m.gguf", "c.gguf", chunks=100000, threads=1, progress=stop_once_it_runs)
    assert not Path("c.gguf").exists()


@pytest.mark.usefixtures("runner")
def test_failures_have_their_codes_and_name_keywords(qm):
    Path("cut.gguf").write_bytes(Path("m.gguf").read_bytes()[:-100])
    with pytest.raises(qm.Error, match=r"^cut\.gguf: ") as failure:
        qm.evaluate("m.gguf", "cut.gguf", **BRIEF)
    assert failure.value.code == qm.ErrorCode.TRUNCATED
    with pytest.raises(qm.Error, match=r"`text_only` needs `text`"):
        qm.quantize("m.gguf", "q.gguf", "Q4_0", calibrate=True, text_only=True)
    with pytest.raises(qm.Error, match=r"^`seed` needs `calibrate`$"):
        qm.quantize("m.gguf", "q.gguf", "Q4_0", seed=0)
    with pytest.raises(TypeError, match="chunks cannot be 'all'"):
        qm.evaluate("m.gguf", "m.gguf", chunks="all")


def test_without_the_runner_the_error_says_how_to_get_it(qm, run, quantmill_path):
    package = Path(qm.__file__).parent
    assert "llama" not in run("ldd", *package.glob("_core*.so")).stdout
    shutil.copytree(package, "site/quantmill")
    Path("site/bin").mkdir()
    shutil.copy(quantmill_path, "site/bin")
    program = """
import quantmill
for call in (
    lambda: quantmill.calibrate("m.gguf", "c.gguf"),
    lambda: quantmill.evaluate("m.gguf", "m.gguf"),
    lambda: quantmill.quantize("m.gguf", "q.gguf", "Q4_0", calibrate=True),
):
    try:
        call()
    except quantmill.Error as error:
        print(error.code.name, error)
"""
    lines = run(sys.executable, "-c", program, env={"PYTHONPATH": "site", "PATH": ""}).stdout
    assert lines.count("UNSUPPORTED running a model needs quantmill-calibrate") == 3
    assert lines.count("scripts/quickstart --runner") == 3
