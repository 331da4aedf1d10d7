"""Several outputs in one pass, resuming, and how time and memory grow with the model."""

import argparse
import json
import math
import re
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from ...cache import scratch
from ...models import skeleton
from ...programs import QUANTMILL, ROOT, BenchError, Command, log, run, timed
from ...report import Report, Row, number, table, times
from .whole import SHAPE, copy_job, time_job

FIVE = ("Q4_K_S", "Q4_K_M", "Q5_K_S", "Q5_K_M", "Q6_K")
KILLED_AT = 0.8
SECONDS = ("wall_seconds", "cpu_seconds", "disk_seconds")

#: make_skeleton.py's arguments, and the preset. The sparse model's output is not sparse, so it
#: gets the smallest preset.
LARGER_MODELS = {
    "10x": (("llama-3-8b", "--layers", "50", "--random"), "Q4_K_M"),
    "70b": (("llama-3-70b",), "Q1_0"),
}

# The assumptions of the estimate.
TRILLION = 1e12
CORES = 64
HOSTS = 8
STORAGE_RATES = (3e9, 25e9)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument_group("suite large").add_argument(
        "--larger",
        nargs="+",
        choices=LARGER_MODELS,
        default=[],
        help="also ten times the weights (needs 31 GB of disk), and a sparse 70B (11 GB)",
    )


def quantize(model: Path, folder: Path, presets: str, threads: int) -> Command:
    return [QUANTMILL, "quantize", model, f"{folder}/", presets, threads]


def io_count(name: str, text: str) -> int:
    """A counter of /proc/PID/io."""
    return int(re.findall(rf"^{name}: (\d+)$", text, re.MULTILINE)[-1])


def job_cost(model: Path, presets: str, threads: int, repeat: int) -> Row:
    log(f"timing {presets} of {model.name}")
    row = time_job(lambda folder: quantize(model, folder, presets, threads), repeat)
    plan = run([*quantize(model, model.parent, "COPY", threads), "--dry-run", "--json"]).stdout
    weights = sum(math.prod(tensor["shape"]) for tensor in json.loads(plan)["tensors"])
    sizes = {"weights": weights, "source_bytes": model.stat().st_size}
    return {"model": model.stem, "case": presets, **sizes, **row}


def bytes_read(model: Path, presets: str, threads: int) -> int:
    """As the kernel counts them: a shell's counters include those of its children."""
    with scratch() as folder:
        job = quantize(model, folder, presets, threads)
        return io_count("rchar", run(["sh", "-c", '"$@" && cat /proc/$$/io', "-", *job]).stdout)


def resumed_cost(model: Path, whole: Row, threads: int) -> Row:
    with scratch() as folder:
        command = [str(word) for word in quantize(model, folder, whole["case"], threads)]
        with subprocess.Popen(command) as process:
            counters = Path(f"/proc/{process.pid}/io")
            while io_count("wchar", counters.read_text()) < KILLED_AT * whole["output_bytes"]:
                if process.poll() is not None:
                    raise BenchError("the run ended before it could be killed")
                time.sleep(0.002)
            process.kill()
        return {"model": model.stem, "case": "resumed", **asdict(timed(command))}


def disk_seconds(model: Path, row: Row) -> float:
    """The time to read the source and then to copy and sync as many bytes as the job writes."""
    reading = timed(["dd", f"if={model}", "of=/dev/null", "bs=1M"]).wall_seconds
    return reading + float(time_job(copy_job(model, row["output_bytes"]), 1)["wall_seconds"])


def larger_cost(name: str, threads: int) -> Row:
    (shape, *flags), preset = LARGER_MODELS[name]
    with scratch() as folder:
        model = folder / f"{shape}-{name}.gguf"
        log(f"making {model.name}")
        run([sys.executable, ROOT / "tests/generators/make_skeleton.py", shape, model, *flags])
        row = job_cost(model, preset, threads, 1)
        return row | {"disk_seconds": disk_seconds(model, row)}


def growth_table(rows: list[Row]) -> str:
    header = ["Model", "Preset", "Billion weights", "ns per weight", "CPU ns per weight"]
    lines = [
        [
            row["model"],
            row["case"],
            number(row["weights"], 1e9),
            *(number(row[key] / row["weights"], 1e-9) for key in SECONDS),
            number(row["peak_bytes"], 1e6),
        ]
        for row in rows
    ]
    return table([*header, "Disk alone, ns per weight", "Peak MB"], lines, labels=2)


def estimate_table(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        scale = TRILLION / row["weights"]
        computing = [row["cpu_seconds"] * scale / (CORES * hosts) for hosts in (1, HOSTS)]
        moved = (row["source_bytes"] + row["output_bytes"]) * scale
        lines.append(
            [
                row["case"] if row["case"] in FIVE else "The five presets",
                number(moved, 1e12),
                *(number(seconds, 60) for seconds in computing),
                *(number(moved / seconds, 1e9) for seconds in computing),
                *(number(max(computing[0], moved / rate), 60) for rate in STORAGE_RATES),
                *(number(max(computing[1], moved / rate), 60) for rate in STORAGE_RATES[1:]),
            ]
        )
    header = ["Job", "Read and written, TB", "Computing, 1 host, min", f"{HOSTS} hosts, min"]
    header += ["Storage limits 1 host below, GB/s", f"{HOSTS} hosts, GB/s"]
    header += [f"1 host at {rate / 1e9:g} GB/s, min" for rate in STORAGE_RATES]
    header += [f"{HOSTS} hosts at {rate / 1e9:g} GB/s, min" for rate in STORAGE_RATES[1:]]
    return table(header, lines)


def measure(options: argparse.Namespace) -> Report:
    model, _ = skeleton(SHAPE, options.layers)
    threads, repeat = options.threads, options.repeat or 3
    # This run also brings the source into the page cache.
    reads = bytes_read(model, ",".join(FIVE), threads) / model.stat().st_size
    singles = {preset: job_cost(model, preset, threads, repeat) for preset in FIVE}
    together = job_cost(model, ",".join(FIVE), threads, repeat) | {"source_reads": reads}
    usual = singles["Q4_K_M"]
    usual["disk_seconds"] = disk_seconds(model, usual)
    resumed = resumed_cost(model, usual, threads)
    larger = [larger_cost(name, threads) for name in options.larger]

    apart = sum(row["cpu_seconds"] for row in singles.values())
    savings = [
        (f"Five presets in one pass, which reads the source {times(reads)}", together, apart),
        (f"Q4_K_M after kill -9 at {KILLED_AT:.0%}", resumed, usual["cpu_seconds"]),
    ]
    lines = [
        [
            label,
            number(row["cpu_seconds"]),
            number(plain),
            f"{row['cpu_seconds'] / plain:.0%}",
            number(row["peak_bytes"], 1e6),
        ]
        for label, row, plain in savings
    ]
    sections = {
        "large-savings": table(["Job", "CPU s", "Plain runs, CPU s", "Share", "Peak MB"], lines),
        "large-growth": growth_table([usual, *larger]),
        "large-estimate": estimate_table([usual, together]),
    }
    return Report([*singles.values(), together, resumed, *larger], sections)
