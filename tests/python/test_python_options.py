"""Python has each option of the command, and it does the same."""

import hashlib
import inspect
import json
import re
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

#: What only shapes the command's own output.
FOR_THE_TERMINAL = {"--help", "--json", "--markdown", "--progress", "--quiet"}
#: For each function: its command, and the flags and the parameters that only one of them has.
FUNCTIONS = {
    "quantize": ("quantize", {"--max-buffer-size"}, {"input", "output", "preset", "measure"}),
    "calibrate": ("calibrate", set(), {"model", "text"}),
    "evaluate": ("eval", set(), {"base", "files"}),
    "report": ("report", set(), {"files"}),
    "verify": ("verify", set(), {"models"}),
    "hash": ("hash", set(), {"models"}),
}


@pytest.fixture
def sample(data_dir, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return data_dir / "sample.gguf"


@pytest.mark.parametrize("function", FUNCTIONS)
def test_every_flag_is_a_keyword_and_every_keyword_a_flag(qm, quantmill, function):
    command, only_flags, only_parameters = FUNCTIONS[function]
    listed = quantmill(command, "--help").stdout
    flags = set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", listed, re.MULTILINE))
    assert "--help" in flags
    parameters = inspect.signature(getattr(qm, function)).parameters.keys()
    keywords = parameters - only_parameters - {"progress"}
    assert set(map(qm._command.flag_of, keywords)) == flags - FOR_THE_TERMINAL - only_flags


def test_the_library_knows_every_keyword_that_needs_no_runner(qm, sample):
    """C takes its options from the same table."""
    own = {"input", "output", "progress", "dry_run", "report", "calibrate"}
    keywords = inspect.signature(qm.quantize).parameters.keys() - own
    for name in keywords - set(qm._writing._CALIBRATION_OPTIONS):
        with pytest.raises(qm.Error) as failure:
            qm._core.Plan.quantize("absent", "o", [(name, "1"), ("last", "")])
        assert str(failure.value).startswith(f"`{name}`: ") or '"last"' in str(failure.value)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        (
            "Q4_K_L,Q8_0 --target-bpw 4.5,5 --target-size 1.9M",
            {"preset": ["Q4_K_L", "Q8_0"], "target_bpw": np.array([4.5, 5]), "target_size": "1.9M"},
        ),
        (
            "--target-memory 30M --ctx 256 --cache-type q8_0 --pad-ffn",
            {"target_memory": 30_000_000, "ctx": 256, "cache_type": "q8_0", "pad_ffn": True},
        ),
        (
            "Q4_0 --split-max-tensors 20 --tensor-type-file rules",
            {"preset": "Q4_0", "split_max_tensors": 20, "tensor_type_file": "rules"},
        ),
        (
            "Q4_0 --split-by-layers 2 --no-tensor-first-split",
            {"preset": "Q4_0", "split_by_layers": 2, "no_tensor_first_split": True},
        ),
        (
            "Q4_0 --keep-split --prune-layers 1 --pure",
            {"preset": "Q4_0", "keep_split": True, "prune_layers": [np.int8(1)], "pure": True},
        ),
    ],
)
def test_options_give_the_files_of_the_command(qm, quantmill, sample, words, options):
    Path("rules").write_text("ffn_up=Q8_0  # why\n")
    Path("command").mkdir()
    Path("python").mkdir()
    printed = json.loads(quantmill("quantize", sample, "command/", *words.split(), "--json").stdout)
    result = qm.quantize(sample, "python/", measure=True, **options)
    written = {path.name: path.read_bytes() for path in Path("command").iterdir()}
    assert {path.name: path.read_bytes() for path in result.files} == written
    assert result.output_bytes == printed["output_bytes"]
    assert {(r.file.name, r.name, r.weighted_error, r.loss_share) for r in result.tensors} == {
        (
            Path(printed["files"][r["file"]]["path"]).name,
            r["name"],
            r["weighted_error"],
            r["loss_share"],
        )
        for r in printed["tensors"]
    }


@pytest.mark.parametrize(
    "option",
    [{"pure": 1}, {"ctx": True}, {"ctx": 1.5}, {"allow_types": "Q4_K"}, {"lora": [("a", "b", 1)]}],
)
def test_a_value_of_the_wrong_type_names_its_keyword(qm, sample, option):
    with pytest.raises(TypeError, match=f"^{next(iter(option))} cannot be"):
        qm.quantize(sample, "o.gguf", "Q8_0", **option)


def test_the_memory_estimate_is_that_of_info(qm, quantmill, sample):
    words = ["--json", "--ctx", 512, "--cache-type", "Q8_0"]
    printed = json.loads(quantmill("info", sample, *words).stdout)["memory"]
    memory = qm.estimate_memory(sample, 512, cache_type="Q8_0")
    assert vars(memory).items() <= printed.items()
    # Keys and values of two layers, 256 wide, at 34 bytes for 32.
    assert memory.cache_bytes == 2 * 2 * 512 * 256 * 34 // 32
    assert qm.report(sample, ctx=512, cache_type="Q8_0")["files"][0]["memory_bytes"] == (
        memory.total_bytes
    )
    with pytest.raises(qm.Error, match="ctx"):
        qm.estimate_memory(sample, -1)


def test_a_missing_key_is_named(qm, sample):
    model = qm.open(sample)
    for mapping in (model.metadata, model.tensors):
        with pytest.raises(KeyError, match=r"llama\.block_count"):
            mapping["llama.block_count"]


def test_verifying_and_hashing_several_files(qm, sample):
    Path("cut.gguf").write_bytes(sample.read_bytes()[:-100])
    assert qm.verify(sample)["ok"]
    with pytest.raises(qm.Error, match="cut off") as failure:
        qm.verify(["cut.gguf", sample])
    assert failure.value.code == qm.ErrorCode.TRUNCATED
    assert [model["ok"] for model in failure.value.answer["models"]] == [False, True]

    digest = hashlib.sha256(Path("cut.gguf").read_bytes()).hexdigest()
    assert digest in json.dumps(qm.hash([sample, "cut.gguf"], files=True, sha256=True))
    Path("sums").write_text(f"{digest}  cut.gguf\n")
    assert qm.hash(files=True, check="sums")["ok"]
    Path("cut.gguf").write_text("other")
    with pytest.raises(qm.Error, match=r"cut\.gguf"):
        qm.hash(files=True, check="sums")
