"""Memory to calibrate a shape at two depths; fails unless it is flat and feedback is whole."""

import argparse
import subprocess
import time
from pathlib import Path

import gguf

from ...cache import scratch
from ...models import CONTEXT, skeleton
from ...programs import QUANTMILL, BenchError, Command
from ...report import Report, Row, number, table

DEPTHS = (2, 20)
MOST_GROWTH = 1.2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument_group("suite depth").add_argument(
        "--shape", default="llama-3-8b", help="of make_skeleton.py (default: llama-3-8b)"
    )


def peak_own_bytes(command: Command) -> int:
    """The most resident memory that is of no file. The kernel keeps no such peak, so we poll."""
    peak = 0
    with subprocess.Popen([str(word) for word in command]) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, int(line.split()[1]) * 1024)
            time.sleep(0.02)
    if process.returncode != 0:
        raise BenchError(f"calibrating ended with status {process.returncode}")
    return peak


def calibrated(shape: str, layers: int, chunks: int) -> Row:
    model, _ = skeleton(shape, layers, ["--tokenizer"])
    with scratch() as folder:
        flags: Command = ["-c", CONTEXT, "--chunks", chunks, "--no-losses", "--quiet"]
        start = time.perf_counter()
        peak = peak_own_bytes([QUANTMILL, "calibrate", model, "-o", folder / "c.gguf", *flags])
        seconds = time.perf_counter() - start
        tensors = {t.name: t for t in gguf.GGUFReader(folder / "c.feedback.gguf").tensors}
        panels = [
            (int(tensor.data.max()), int(tensors[name.replace("widths", "squares")].shape[0]))
            for name, tensor in tensors.items()
            if name.endswith(".widths")
        ]
    row: Row = {"shape": shape, "layers": layers, "seconds": seconds, "peak_bytes": peak}
    row |= {"widest": max(panels)[0], "inputs": len(panels)}
    row["with_feedback"] = sum(width > 0 for width, _ in panels)
    if row["widest"] < max(columns for _, columns in panels):
        row["failure"] = "the longest rows have no whole feedback"
    elif any(0 < width < columns for width, columns in panels):
        row["failure"] = "some panels are narrower than their rows"
    return row


def measure(options: argparse.Namespace) -> Report:
    rows = [calibrated(options.shape, layers, options.calibration_chunks) for layers in DEPTHS]
    if rows[1]["peak_bytes"] > MOST_GROWTH * rows[0]["peak_bytes"]:
        rows[1]["failure"] = "memory grows with the layers"
    lines = [
        [
            *(row["shape"], row["layers"], f"{row['with_feedback']} of {row['inputs']}"),
            *(row["widest"], number(row["seconds"]), number(row["peak_bytes"], 1e6)),
        ]
        for row in rows
    ]
    header = ["Shape", "Layers", "Inputs with feedback", "Widest", "Seconds", "Peak MB, unmapped"]
    return Report(rows, {"depth": table(header, lines)})
