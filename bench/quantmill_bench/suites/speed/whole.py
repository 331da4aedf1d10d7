"""Wall time, CPU time and peak memory of whole jobs on a model of 1.2 billion weights."""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median_low

from ...cache import scratch
from ...charts import speed_chart
from ...models import skeleton
from ...programs import QUANTMILL, Command, Cost, log, peer, run, timed
from ...report import Report, Row, number, ratio, table, times

SHAPE = "llama-3.2-1b"
SHARD_SIZE = "600M"

#: A job's command line, given the folder that it may write in.
Job = Callable[[Path], Command]


@dataclass(frozen=True)
class Case:
    preset: str | None = None
    imatrix: bool = False


CASES = {
    "Q4_K_M": Case("Q4_K_M"),
    "Q4_K_M+imatrix": Case("Q4_K_M", imatrix=True),
    "IQ4_XS": Case("IQ4_XS"),
    "IQ2_XS+imatrix": Case("IQ2_XS", imatrix=True),
    "Q8_0": Case("Q8_0"),
    "split": Case(),
    "merge": Case(),
    "target-bpw": Case(),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("timed jobs").add_argument
    add("--cases", nargs="+", choices=CASES, default=list(CASES), help="only these jobs")
    add(
        "--peer-cases",
        nargs="*",
        choices=CASES,
        default=list(CASES),
        help="run the peer only in these, or in none; its IQ jobs take several minutes each",
    )
    add("--layers", type=int, metavar="N", help="use N layers of a made-up model")
    add("--threads", type=int, default=2, metavar="N", help="default: 2")


def warm(file: Path) -> None:
    """Lets every program find its input in the page cache."""
    with file.open("rb") as source, Path("/dev/null").open("wb") as nowhere:
        shutil.copyfileobj(source, nowhere)


def time_job(job: Job, repeat: int) -> Row:
    """The run with the median wall time. Each run writes into an empty folder."""
    costs: list[Cost] = []
    for _ in range(repeat):
        with scratch() as folder:
            costs.append(timed(job(folder)))
            written = sum(file.stat().st_size for file in folder.iterdir())
    return {**asdict(median_low(costs)), "output_bytes": written}


def jobs_of(name: str, model: Path, imatrix: Path, threads: int, inputs: Path) -> dict[str, Job]:
    """The programs that do this job, by their role in the table."""
    splitter = peer("llama-gguf-split")
    by_size: Command = ["--split-max-size", SHARD_SIZE, model]
    if name == "split":
        return {
            "quantmill": lambda folder: [QUANTMILL, "split", *by_size, folder / "out"],
            "peer": lambda folder: [splitter, *by_size, folder / "out"],
        }
    if name == "merge":
        run([QUANTMILL, "split", *by_size, inputs / "in"])
        first = min(inputs.glob("*.gguf"))
        return {
            "quantmill": lambda folder: [QUANTMILL, "merge", first, folder / "out.gguf"],
            "peer": lambda folder: [splitter, "--merge", first, folder / "out.gguf"],
        }
    if name == "target-bpw":
        sized: Command = [QUANTMILL, "quantize", "--target-bpw", "4.2", "--imatrix", imatrix]
        return {
            "quantmill": lambda folder: [*sized, model, folder / "out.gguf"],
            "plan": lambda folder: [*sized, "--dry-run", model, folder / "out.gguf"],
        }

    case = CASES[name]
    flags: Command = ["--imatrix", imatrix] if case.imatrix else []

    def quantize(program: Command, count: int) -> Job:
        return lambda folder: [*program, *flags, model, folder / "o.gguf", str(case.preset), count]

    return {
        "quantmill": quantize([QUANTMILL, "quantize"], threads),
        "one thread": quantize([QUANTMILL, "quantize"], 1),
        "peer": quantize([peer("llama-quantize")], threads),
    }


def copy_job(model: Path, size: int) -> Job:
    """The limit for any job that writes `size` bytes and waits for the disk."""
    flags = ["bs=1M", f"count={size}", "iflag=count_bytes", "conv=fsync"]
    return lambda folder: ["dd", f"if={model}", f"of={folder / 'copy'}", *flags]


def measure_case(name: str, options: argparse.Namespace) -> dict[str, Row]:
    model, imatrix = skeleton(SHAPE, options.layers)
    repeat = options.repeat or 3
    warm(model)
    costs = {}
    with scratch() as inputs:
        for role, job in jobs_of(name, model, imatrix, options.threads, inputs).items():
            if role != "peer" or name in options.peer_cases:
                log(f"timing {name}: {role}")
                is_slow = role == "peer" and CASES[name].preset not in (None, "Q8_0")
                costs[role] = time_job(job, 1 if is_slow else repeat)
    costs["copy"] = time_job(copy_job(model, costs["quantmill"]["output_bytes"]), repeat)
    return costs


def measure(options: argparse.Namespace) -> Report:
    cases = {name: measure_case(name, options) for name in options.cases}

    def get(name: str, role: str, key: str = "wall_seconds") -> float | None:
        return cases[name].get(role, {}).get(key)

    def both(name: str, key: str, unit: float) -> list[str]:
        return [number(get(name, role, key), unit) for role in ("peer", "quantmill")]

    speeds = [
        [
            name,
            *both(name, "wall_seconds", 1),
            times(ratio(get(name, "peer"), get(name, "quantmill"))),
            *both(name, "cpu_seconds", 1),
            *both(name, "peak_bytes", 1e6),
        ]
        for name in cases
    ]
    limits = [
        [
            name,
            number(get(name, "quantmill", "output_bytes"), 1e6),
            number(get(name, "copy")),
            times(ratio(get(name, "quantmill"), get(name, "copy"))),
            times(ratio(get(name, "one thread"), get(name, "quantmill"))),
            number(get(name, "plan")),
        ]
        for name in cases
    ]
    speed_header = ["Job", "Peer, s", "quantmill, s", "Faster", "Peer, CPU s", "quantmill, CPU s"]
    limit_header = ["Job", "Output, MB", "Copy and sync, s", "Time against the copy"]
    sections = {
        "whole": table([*speed_header, "Peer, peak MB", "quantmill, peak MB"], speeds),
        "whole-limits": table(
            [*limit_header, f"{options.threads} threads against 1", "Planning, s"], limits
        ),
    }
    bars = {
        name: (costs["peer"]["wall_seconds"], costs["quantmill"]["wall_seconds"])
        for name, costs in cases.items()
        if "peer" in costs and CASES[name].preset
    }
    depth = f", {options.layers} of 16 layers" if options.layers else ""
    title = f"Seconds to quantize the Llama 3.2 1B shape{depth}, on {options.threads} threads"
    rows = [{"case": n, "program": role, **cost} for n in cases for role, cost in cases[n].items()]
    return Report(rows, sections, charts={"speed.svg": speed_chart(title, bars)} if bars else {})
