"""From Granite's folder to Q4_K_M, against convert_hf_to_gguf.py and llama-quantize."""

import argparse
import hashlib
import os
import shutil
from dataclasses import asdict
from pathlib import Path

import gguf

from ...cache import cached_file, scratch
from ...models import RealModel, chosen_models
from ...programs import CACHE, PEER, QUANTMILL, BenchError, Command, log, peer, run, timed
from ...report import Report, Row, number, table, times
from ...sources import SOURCES
from .whole import time_job, warm

PRESET = "Q4_K_M"
CONVERTER = PEER / "source/convert_hf_to_gguf.py"
CONDA_PACKAGES = ["python=3.12", "pytorch-cpu", "pip"]
#: The converter's own requirements name this version.
PIP_PACKAGES = ["transformers==4.57.6", "sentencepiece", "protobuf"]

JOBS = {
    "converter": "convert_hf_to_gguf.py",
    "llama-quantize": "llama-quantize, from its file",
    "peer": "Those two together",
    "file": "quantmill, from that file",
    "folder": "quantmill, from the folder",
}


def converter_python() -> Path:
    """A Python with PyTorch and Transformers."""
    if named := os.environ.get("QUANTMILL_CONVERTER_PYTHON"):
        return Path(named)
    # An environment cannot be moved, so what the cache keeps is a mark inside it.
    prefix = CACHE / "converter/environment"
    python = prefix / "bin/python"

    def install(mark: Path) -> None:
        if not shutil.which("micromamba"):
            raise BenchError("the peer's converter needs micromamba or QUANTMILL_CONVERTER_PYTHON")
        shutil.rmtree(prefix, ignore_errors=True)
        channel = ["--override-channels", "--channel", "conda-forge"]
        run(["micromamba", "create", "--yes", "--prefix", prefix, *channel, *CONDA_PACKAGES])
        run([python, "-m", "pip", "install", *PIP_PACKAGES])
        mark.touch()

    cached_file("converter/installed", [*CONDA_PACKAGES, *PIP_PACKAGES], install)
    return python


def differing_tensors(first: Path, second: Path) -> list[str]:
    """Those that either file lacks, or whose type, shape or bytes differ."""

    def hashes(path: Path) -> set[tuple[str, int, tuple[int, ...], bytes]]:
        return {
            (t.name, t.tensor_type, tuple(t.shape), hashlib.sha256(t.data.data).digest())
            for t in gguf.GGUFReader(path).tensors
        }

    return sorted({name for name, *_ in hashes(first) ^ hashes(second)})


def measure_model(model: RealModel, threads: int, repeat: int) -> dict[str, Row]:
    def quantize(program: Command, source: Path, output: Path) -> Command:
        return [*program, source, output, PRESET, threads]

    ours: Command = [QUANTMILL, "quantize"]
    converter: Command = [converter_python(), CONVERTER]
    # This brings PyTorch into the page cache, and has Python compile it.
    run([*converter, "--print-supported-models"])
    for file in model.folder.iterdir():
        warm(file)

    costs: dict[str, Row] = {}
    with scratch() as work:
        sources = {"file": work / "floats.gguf", "folder": model.folder}
        flags: Command = ["--outtype", SOURCES[model.name].floats.lower(), "--outfile"]
        log(f"timing the peer on {model.name}")
        costs["converter"] = asdict(timed([*converter, model.folder, *flags, sources["file"]]))
        costs["llama-quantize"] = time_job(
            lambda folder: quantize([peer("llama-quantize")], sources["file"], folder / "o.gguf"), 1
        )
        steps = list(costs.values())
        costs["peer"] = {key: sum(s[key] for s in steps) for key in ("wall_seconds", "cpu_seconds")}
        costs["peer"]["peak_bytes"] = max(step["peak_bytes"] for step in steps)

        def time_ours(source: Path) -> Row:
            return time_job(lambda folder: quantize(ours, source, folder / "o.gguf"), repeat)

        log(f"timing quantmill on {model.name}")
        for job, source in sources.items():
            costs[job] = time_ours(source)
        for job, source in sources.items():
            run(quantize(ours, source, work / f"{job}.gguf"))
        if names := differing_tensors(work / "file.gguf", work / "folder.gguf"):
            costs["folder"]["failure"] = (
                f"{model.name}: {len(names)} tensors, such as {names[0]}, differ between the "
                "quants of the folder and of the converter's file"
            )
    return costs


def measure(options: argparse.Namespace) -> Report:
    rows: list[Row] = []
    lines = []
    for model in chosen_models(options, default=("granite",)):
        costs = measure_model(model, options.threads, options.repeat or 3)
        for job, cost in costs.items():
            rows.append({"model": model.name, "program": job, **cost})
            lines.append(
                [
                    model.name,
                    JOBS[job],
                    number(cost["wall_seconds"]),
                    times(cost["wall_seconds"] / costs["folder"]["wall_seconds"]),
                    number(cost["cpu_seconds"]),
                    number(cost["peak_bytes"], 1e6),
                ]
            )
    header = ["Model", "Job", "Seconds", "Against the last", "CPU s", "Peak MB"]
    return Report(rows, {"conversion": table(header, lines, labels=2)})
