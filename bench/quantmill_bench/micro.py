"""Runs rows of the Google Benchmark program."""

import argparse
import json
import statistics
from collections.abc import Mapping

from .programs import BUILD, BenchError, run
from .report import Row

PROGRAM = BUILD / "bin/quantmill-bench"
PEER_NAME = "ggml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("kernels")
    group.add_argument("--isas", nargs="+", metavar="ISA", help="default: all but baseline")


def row_names() -> list[list[str]]:
    return [line.split("/") for line in run([PROGRAM, "--benchmark_list_tests"]).stdout.split()]


def kernel_sets(options: argparse.Namespace) -> list[str]:
    """The kernel sets to measure, the fastest first."""
    names = [name[2] for name in reversed(row_names()) if name[:2] == ["decode", "F16"]]
    available = [name for name in names if name != PEER_NAME]
    if unknown := set(options.isas or []) - set(available):
        raise BenchError(f"this machine has no kernel set {min(unknown)}")
    return [isa for isa in available if isa in (options.isas or available[:-1] or available)]


def weight_types(options: argparse.Namespace) -> list[str]:
    """The chosen block types for weights that the peer can encode."""
    wanted = [PEER_NAME, "importance"]
    known = [name[1] for name in row_names() if name[0] == "encode" and name[2:4] == wanted]
    if unknown := set(options.types or []) - set(known):
        raise BenchError(f"the peer has no weight type {min(unknown)}")
    return [name for name in known if name in (options.types or known)]


def measure_rows(
    pattern: str, repeat: int | None = None, env: Mapping[str, str] | None = None
) -> dict[str, Row]:
    """The rows whose names match, each with the medians of its CPU time and its counters."""
    flags = [f"--benchmark_filter={pattern}", f"--benchmark_repetitions={repeat or 1}"]
    printed = run([PROGRAM, *flags, "--benchmark_format=json"], env).stdout
    if not printed:
        raise BenchError(f"no benchmark matches {pattern}")
    runs: dict[str, list[Row]] = {}
    for entry in json.loads(printed)["benchmarks"]:
        if entry["run_type"] == "iteration":
            name = "/".join(part for part in entry["run_name"].split("/") if ":" not in part)
            runs.setdefault(name, []).append(entry)

    rows: dict[str, Row] = {}
    for name, entries in runs.items():
        row = rows[name] = {"name": name}
        if entries[0].get("error_occurred"):
            row["failure"] = f"{name}: {entries[0]['error_message']}"
            continue
        per_second = {"ns": 1e9, "us": 1e6, "ms": 1e3, "s": 1}[entries[0]["time_unit"]]
        row["seconds"] = statistics.median(entry["cpu_time"] for entry in entries) / per_second
        for counter in (
            "values_per_second",
            "bytes_per_second",
            "error",
            "heap_bytes",
            "resident_bytes",
        ):
            if counter in entries[0]:
                row[counter] = statistics.median(entry[counter] for entry in entries)
    return rows


def case_name(work: str, dtype: str, contender: str, importance: bool = False) -> str:
    return f"{work}/{dtype}/{contender}" + "/importance" * importance
