"""The benchmark command: its tables, its cache, and a short real run."""

import json
import sys

import pytest
from model_files import layers, write_model

from quantmill_bench import cache, report
from quantmill_bench.programs import BenchError, timed
from quantmill_bench.report import MISSING, Report, change, number, table, write_docs
from quantmill_bench.suites.quality.check import is_english
from quantmill_bench.suites.speed.conversion import differing_tensors
from quantmill_bench.suites.speed.kernels import Results, summarize


@pytest.fixture
def bench(run, source_dir, build_dir, tmp_path):
    """bench("kernels", ..., peer=prefix): runs the benchmark, with its results in tmp_path."""

    def run_bench(*arguments, peer, status=0):
        folders = {"PYTHONPATH": source_dir / "bench", "QUANTMILL_BUILD": build_dir}
        folders |= {"QUANTMILL_PEER": peer, "QUANTMILL_CACHE": tmp_path / "cache"}
        env = {name: str(folder) for name, folder in folders.items()}
        command = ["-m", "quantmill_bench", *arguments, "--output", tmp_path]
        return run(sys.executable, *command, env=env, status=status)

    return run_bench


@pytest.fixture(autouse=True)
def a_version_without_the_peer(monkeypatch):
    monkeypatch.setattr(report, "peer_version", lambda: "1.0")


def test_numbers_keep_three_digits():
    values = [0.00061249, 0.9996, 12.34, 5449.6]
    assert [number(value) for value in values] == ["0.000612", "1.00", "12.3", "5,450"]
    assert [change(0.9), change(1.031), change(None)] == ["−10.0%", "+3.1%", MISSING]
    assert change(0.9999) == change(1.0001) == "0.0%"


def test_a_table_leaves_out_empty_columns():
    text = table(["Type", "Gone", "Speed"], [["Q4_K", MISSING, 12], ["Q6_K", MISSING, MISSING]])
    assert text.splitlines() == [
        "| Type | Speed |",
        "| ---- | ----: |",
        "| Q4_K |    12 |",
        "| Q6_K |     – |",
    ]


def test_the_summary_keeps_searching_and_rounding_cases_apart():
    speeds = {"Q4_K/ggml": 1, "Q4_K/avx2": 4, "Q4_0/ggml": 10, "Q4_0/avx2": 20}
    speeds |= {"Q4_0/ggml/importance": 2, "Q4_0/avx2/importance": 32, "IQ1_S/avx2": 99}
    rows = {f"encode/{name}": {"values_per_second": speed} for name, speed in speeds.items()}
    searching, rounding = summarize(Results(rows, ["avx2"]))
    assert (searching["cases"], searching["lowest"], searching["at"]) == (2, 4, "Q4_K")
    assert searching["geometric_mean"] == pytest.approx(8)
    assert rounding["geometric_mean"] == pytest.approx(2)


def test_only_the_marked_part_of_a_page_is_rewritten(tmp_path):
    page = tmp_path / "page.md"
    other = "<!-- bench:b -->\nkept\n<!-- /bench -->\n"
    page.write_text(f"before\n<!-- bench:a -->\nstale\n<!-- /bench -->\n{other}")
    write_docs("the command", Report([], {"a": "fresh", "c": "unshown"}), tmp_path)
    text = page.read_text()
    assert text.startswith("before\n<!-- bench:a -->\nfresh\n\n<sub>`the command` on ")
    assert text.endswith(f"</sub>\n<!-- /bench -->\n{other}")
    assert "stale" not in text
    assert "unshown" not in text


@pytest.mark.parametrize(
    "text",
    ["<!-- bench:a -->\nprose\n", "<!-- bench:a -->\nprose\n<!-- bench:b -->\n<!-- /bench -->\n"],
)
def test_an_unclosed_mark_is_refused_and_loses_no_prose(tmp_path, text):
    page = tmp_path / "page.md"
    page.write_text(text)
    with pytest.raises(BenchError, match="bench:a"):
        write_docs("", Report([], {"a": "fresh"}), tmp_path)
    assert page.read_text() == text


def test_the_cache_follows_content_and_forgets_failures(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "CACHE", tmp_path / "cache")
    first, same, other = (tmp_path / name for name in ("first", "same", "other"))
    for path, content in ((first, "x"), (same, "x"), (other, "y")):
        path.write_text(content)

    def get(source, make=None):
        copy_name = make or (lambda path: path.write_text(source.name))
        return cache.cached_file("made.txt", [source], copy_name).read_text()

    def fail(path):
        path.write_text("half")
        raise BenchError

    assert [get(first), get(same)] == ["first", "first"]
    with pytest.raises(BenchError):
        get(other, fail)
    assert get(other) == "other"


def test_peak_memory_is_the_programs_own():
    assert timed(["true"]).peak_bytes < 10e6
    assert timed([sys.executable, "-c", "b'x' * 50_000_000"]).peak_bytes > 50e6


def test_nonsense_is_not_english():
    prose = "The history of the city begins with a small fort on the river, built by traders."
    assert is_english(prose, prose)
    assert not is_english("the the the " * 20, prose)
    assert not is_english("ed EE ative qq zx vv kk pl ou rr tt the city", prose)


def test_tensors_differ_by_name_shape_or_bytes(tmp_path):
    tensors = layers(1, "same", "changed", "reshaped", "lost")
    first = write_model(tmp_path / "first.gguf", tensors)
    tensors["blk.0.changed.weight"][-1, -1] += 1
    tensors["blk.0.reshaped.weight"] = tensors["blk.0.reshaped.weight"].reshape(16, -1)
    del tensors["blk.0.lost.weight"]
    second = write_model(tmp_path / "second.gguf", dict(reversed(tensors.items())))
    names = [name.split(".")[2] for name in differing_tensors(first, second)]
    assert names == ["changed", "lost", "reshaped"]


def test_the_current_peer_judges_quality(bench, peer_prefix):
    assert "| Q4_0 " in bench("tiny", "--presets", "Q4_0", peer=peer_prefix).stdout


@pytest.mark.parametrize("suite", ["tiny", "presets"])
def test_a_judge_with_blas_is_refused(bench, oldest_peer_prefix, suite):
    errors = bench(suite, "--presets", "Q4_0", peer=oldest_peer_prefix, status=1).stderr
    assert "cannot judge quality, since it computes with BLAS" in errors


def test_a_kernel_run_reports_both_sides(bench, peer_prefix, built, tmp_path):
    built("bin/quantmill-bench")
    arguments = ["kernels", "--types", "Q4_K", "--work", "encode", "decode"]
    printed = bench(*arguments, peer=peer_prefix).stdout
    assert "| Q4_K\\* | yes " in printed
    assert printed.partition("## encoders")[2].count("×\\*") == 2

    results = json.loads((tmp_path / "kernels.json").read_text())
    rows = {row["name"]: row for row in results["rows"]}
    isa = results["summary"][0]["isa"]
    assert all(row["values_per_second"] > 0 for row in rows.values())
    assert rows["encode/Q4_K/ggml"]["error"] == pytest.approx(0.0778, rel=0.01)
    assert 0.07 < rows[f"encode/Q4_K/{isa}"]["error"] < 0.08


def test_a_product_run_reports_both_sides(bench, peer_prefix, built, tmp_path):
    built("bin/quantmill-bench")
    printed = bench("products", "--types", "Q4_K", peer=peer_prefix).stdout
    assert "| Q4_K | 4.50 |" in printed

    rows = {
        row["name"]: row for row in json.loads((tmp_path / "products.json").read_text())["rows"]
    }
    assert rows["limit/read/1"]["bytes_per_second"] > 0
    errors = {name: row["error"] for name, row in rows.items() if name.startswith("times")}
    assert len(errors) >= 8
    assert all(0.003 < error < 0.015 for error in errors.values()), errors
