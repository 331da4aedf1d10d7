"""Time to calibrate and quantize SmolLM2, against llama-imatrix and llama-quantize."""

import argparse
from dataclasses import asdict

from ...cache import scratch
from ...models import CONTEXT, chosen_models
from ...programs import QUANTMILL, Command, peer, timed
from ...report import Report, Row, number, table, times

PRESET = "Q4_K_M"


def measure(options: argparse.Namespace) -> Report:
    rows: list[Row] = []
    lines = []
    for model in chosen_models(options, default=("smollm2",)):
        programs: dict[str, tuple[Command, Command]] = {
            "llama.cpp": (
                [peer("llama-imatrix"), "-c", CONTEXT, *model.imatrix_arguments()],
                [peer("llama-quantize")],
            ),
            "quantmill": ([QUANTMILL, *model.calibrate_arguments()], [QUANTMILL, "quantize"]),
        }
        totals = []
        for name, (calibrate, quantize) in programs.items():
            with scratch() as folder:
                imatrix, output = folder / "imatrix.gguf", folder / "out.gguf"
                costs = {
                    "calibrate": timed([*calibrate, "-o", imatrix]),
                    "quantize": timed(
                        [*quantize, "--imatrix", imatrix, model.path, output, PRESET]
                    ),
                }
            for step, cost in costs.items():
                rows.append({"model": model.name, "program": name, "step": step, **asdict(cost)})
            seconds = [cost.wall_seconds for cost in costs.values()]
            totals.append(sum(seconds))
            peak = number(max(cost.peak_bytes for cost in costs.values()), 1e6)
            lines.append(
                [model.name, name, *map(number, seconds), times(totals[-1] / totals[0]), peak]
            )
    header = ["Model", "Programs", "Calibrate, s", f"{PRESET}, s", "Total time", "Peak MB"]
    return Report(rows, {"calibration": table(header, lines, labels=2)})
