"""Time and memory to open a model, against gguf_init_from_file."""

import argparse
import sys
from pathlib import Path

from ...cache import scratch
from ...micro import PEER_NAME, measure_rows
from ...programs import ROOT, run
from ...report import Report, Row, number, ratio, table, times


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument_group("suite open").add_argument(
        "--files",
        nargs="+",
        type=Path,
        default=[],
        metavar="GGUF",
        help="models to open besides a 70B skeleton, such as llama.cpp's models/ggml-vocab-*.gguf",
    )


def measure(options: argparse.Namespace) -> Report:
    with scratch() as folder:
        skeleton = folder / "llama-3-70b-skeleton.gguf"
        run([sys.executable, ROOT / "tests/generators/make_skeleton.py", "llama-3-70b", skeleton])
        sizes = {path: path.stat().st_size for path in (*options.files, skeleton)}
        env = {"QUANTMILL_OPEN_FILES": ":".join(map(str, sizes))}
        rows = measure_rows("^open/", options.repeat, env)

    summary: list[Row] = []
    lines = []
    for path, size in sizes.items():
        theirs, ours, indexed = (
            rows[f"open/{path.stem}/{who}"] for who in (PEER_NAME, "quantmill", "indexed")
        )
        speedup = ratio(theirs.get("seconds"), ours.get("seconds"))
        summary.append({"what": "Opening, against ggml", "file": path.name, "speedup": speedup})
        lines.append(
            [
                path.name,
                number(size, 1e6),
                *(number(row.get("seconds"), 1e-3) for row in (theirs, ours)),
                times(speedup),
                times(ratio(theirs.get("seconds"), indexed.get("seconds"))),
                *(number(row.get("heap_bytes"), 1e3) for row in (theirs, ours)),
                number(ours.get("resident_bytes"), 1e3),
            ]
        )
    header = ["File", "MB", "ggml, ms", "quantmill, ms", "Speed", "With indexes"]
    header += ["ggml's heap, kB", "quantmill's heap, kB", "Touched, kB"]
    return Report(list(rows.values()), {"open": table(header, lines)}, summary)
