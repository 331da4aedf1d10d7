"""Each file of make_odd_files.py gets its verdict, in little time and memory."""

import csv
import json
import re
import resource

import gguf
import pytest


@pytest.fixture(scope="module")
def cases(odd_files):
    """cases("same"): the file name and the hint of each case with that verdict."""
    with (odd_files / "cases.tsv").open(encoding="utf-8") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert len(rows) == 70
    return lambda verdict: [(row["file"], row["hint"]) for row in rows if row["verdict"] == verdict]


@pytest.fixture(scope="module")
def confined(quantmill, build_dir, odd_files):
    """Runs the command in 1 s of CPU time and 1 GB of address space, or else under a sanitizer."""
    cache = (build_dir / "CMakeCache.txt").read_text()
    is_sanitized = re.search(r"^QUANTMILL_SANITIZE:\w+=.+", cache, re.MULTILINE)

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (1, 1))

    # A sanitizer's report must not pass for a refusal, whose status is 1 too.
    env = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
    env |= {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    options = {"cwd": odd_files, "env": env, "preexec_fn": None if is_sanitized else limit}
    return lambda *args, status=0: quantmill(*args, status=status, **options)


def values_of(path):
    tensors = gguf.GGUFReader(path).tensors
    return {t.name: gguf.dequantize(t.data, t.tensor_type).astype("<f4").tobytes() for t in tensors}


def test_same_cases_convert_to_the_values_of_the_clean_file(cases, confined, odd_files, tmp_path):
    expected = values_of(odd_files / "clean.gguf")
    for number, (name, _) in enumerate(cases("same")):
        output = tmp_path / f"{number}.gguf"
        confined("quantize", "--allow-requantize", name, output, "F32")
        assert values_of(output) == expected, name


def test_open_cases_keep_their_values_ranks_and_names(cases, confined, tmp_path):
    for name, _ in cases("open"):
        confined("verify", name)
        confined("quantize", name, tmp_path / name, "COPY")
        result = json.loads(confined("diff", "--json", name, tmp_path / name).stdout)
        assert not result["unmatched"], name
        assert all(pair["identical"] and pair["a"] == pair["b"] for pair in result["tensors"]), name


def test_refusals_name_the_file_and_the_cause(cases, confined):
    for name, hint in cases("refuse"):
        result = confined("info", name, status=1)
        assert result.stdout == ""
        assert result.stderr.count("\n") == 1
        assert name in result.stderr
        assert re.search(hint, result.stderr, re.IGNORECASE), result.stderr


def test_weights_that_are_not_finite_open_but_do_not_quantize(cases, confined, tmp_path):
    for name, hint in cases("refuse-quantize"):
        confined("info", name)
        assert re.search(hint, confined("verify", name, status=1).stderr)
        result = confined("quantize", name, tmp_path / name, "Q4_K_M", status=1)
        assert re.search(hint, result.stderr)
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name", ["nested-arrays.gguf", "5-d.gguf", "long-name.gguf", "zero-elements.gguf"]
)
def test_writing_warns_of_what_llama_cpp_will_refuse(confined, tmp_path, name):
    warning = confined("quantize", name, tmp_path / name, "Q8_0").stderr
    assert ("such as b9222, refuse" if "zero" in name else "llama.cpp refuses") in warning
