"""Quantizing Granite with an imatrix against llama-quantize, and with error feedback."""

import argparse
import shutil
from pathlib import Path

from ...cache import scratch
from ...models import RealModel, chosen_models
from ...programs import QUANTMILL, Command, log, peer
from ...report import Report, Row, number, ratio, table, times
from .whole import time_job, warm

PRESETS = ["Q4_K_M", "Q3_K_M", "IQ2_M"]


def measure_model(model: RealModel, threads: int, repeat: int) -> dict[str, dict[str, Row]]:
    calibration = model.calibration("own")
    source = model.path
    for file in (source, calibration.with_suffix(".feedback.gguf")):
        warm(file)

    def cost(program: Command, imatrix: Path, preset: str, runs: int) -> Row:
        log(f"timing {program[0]} on {model.name}: {preset}")
        start: Command = [*program, "--imatrix", imatrix, source]
        return time_job(lambda folder: [*start, folder / "o.gguf", preset, threads], runs)

    ours: Command = [QUANTMILL, "quantize"]
    with scratch() as inputs:
        # Without its companion, a calibration is a plain imatrix.
        plain = Path(shutil.copy(calibration, inputs))
        return {
            preset: {
                "peer": cost([peer("llama-quantize")], plain, preset, 1),
                "quantmill": cost(ours, plain, preset, repeat),
                "feedback": cost(ours, calibration, preset, repeat),
            }
            for preset in PRESETS
        }


def measure(options: argparse.Namespace) -> Report:
    rows: list[Row] = []
    lines = []
    for model in chosen_models(options, default=("granite",)):
        for preset, costs in measure_model(model, options.threads, options.repeat or 3).items():
            rows += [
                {"model": model.name, "preset": preset, "program": p, **costs[p]} for p in costs
            ]
            wall, cpu, peak = (
                [cost[key] for cost in costs.values()]
                for key in ("wall_seconds", "cpu_seconds", "peak_bytes")
            )
            speeds = [times(ratio(*seconds[:2])) for seconds in (wall, cpu)]
            peaks = [number(size, 1e6) for size in peak[:2]]
            lines.append(
                [model.name, preset, *map(number, wall[:2]), *speeds, number(wall[2]), *peaks]
            )
    header = ["Model", "Preset", "Peer, s", "quantmill, s", "Faster", "In CPU time"]
    header += ["With feedback, s", "Peer, peak MB", "quantmill, peak MB"]
    return Report(rows, {"real": table(header, lines, labels=2)})
