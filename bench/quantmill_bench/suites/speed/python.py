"""The Python package against gguf-py: opening vocabularies, and decoding each K and IQ type."""

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from ...models import RealModel
from ...programs import BUILD, BenchError
from ...report import Report, Row, number, table, times

SIDE = 4096
TYPES = ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S"]
TYPES += ["IQ3_XXS", "IQ3_S", "IQ4_NL", "IQ4_XS"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("python").add_argument
    add("--vocabularies", nargs="+", type=Path, metavar="GGUF", help="default: real GPT-2")


def median_seconds(work: Callable[[], object], runs: int) -> float:
    samples = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        samples.append(time.perf_counter() - start)
        del result
    return statistics.median(samples)


def measure_opening(quantmill: Any, path: Path, runs: int) -> Row:
    return {
        "case": "open",
        "file": path.name,
        "gguf_py_seconds": median_seconds(lambda: gguf.GGUFReader(path), runs),
        "seconds": median_seconds(lambda: quantmill.open(path), 20 * runs),
        "all_values_seconds": median_seconds(lambda: dict(quantmill.open(path).metadata), 5 * runs),
    }


def measure_decoding(quantmill: Any, name: str, runs: int) -> Row:
    # Decoding takes the same time for any values, so a few rows are encoded and repeated.
    rows = np.random.default_rng(0).standard_t(8, (64, SIDE))
    blocks = np.tile(quantmill.encode(rows, name).data, SIDE // len(rows)).reshape(SIDE, -1)
    tensor = quantmill.Tensor(name, (SIDE, SIDE), blocks)
    theirs: list[Any] = []

    def decode_in_gguf_py() -> None:
        theirs[:] = [gguf.dequantize(blocks, gguf.GGMLQuantizationType[name])]

    row: Row = {
        "case": "decode",
        "type": name,
        "gguf_py_seconds": median_seconds(decode_in_gguf_py, runs),
        "seconds": median_seconds(tensor.numpy, 5 * runs),
        "one_thread_seconds": median_seconds(lambda: tensor.numpy(threads=1), 5 * runs),
        "fill_seconds": median_seconds(lambda: np.full((SIDE, SIDE), 1, np.float32), 5 * runs),
    }
    if not np.array_equal(tensor.numpy(), theirs[0]):
        row["failure"] = f"{name} decodes to other values than in gguf-py"
    return row


def against_gguf_py(row: Row, label: str) -> list[str]:
    theirs, ours = row["gguf_py_seconds"], row["seconds"]
    return [row[label], number(theirs, 1e-3), number(ours, 1e-3), times(theirs / ours)]


def measure(options: argparse.Namespace) -> Report:
    if not (BUILD / "python").exists():
        raise BenchError(f"{BUILD} was configured without QUANTMILL_BUILD_PYTHON")
    sys.path.insert(0, str(BUILD / "python"))
    quantmill = importlib.import_module("quantmill")
    runs = options.repeat or 3
    files = options.vocabularies or [RealModel("gpt2", Path(), 0, 0).path]
    opened = [measure_opening(quantmill, path, runs) for path in files]
    decoded = [measure_decoding(quantmill, name, runs) for name in options.types or TYPES]

    common = ["gguf-py, ms", "quantmill, ms", "Faster by"]
    open_lines = [
        [*against_gguf_py(row, "file"), number(row["all_values_seconds"], 1e-3)] for row in opened
    ]
    decode_lines = [
        against_gguf_py(row, "type")
        + [number(row[key], 1e-3) for key in ("one_thread_seconds", "fill_seconds")]
        for row in decoded
    ]
    sections = {
        "python-open": table(["File", *common, "With every value, ms"], open_lines),
        "python-decode": table(["Type", *common, "One thread, ms", "np.full, ms"], decode_lines),
    }
    return Report(opened + decoded, sections)
