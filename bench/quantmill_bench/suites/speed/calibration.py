"""Time to calibrate, and to quantize with --calibrate, against llama-imatrix on as many tokens."""

import argparse
from dataclasses import asdict
from pathlib import Path

from ...cache import scratch
from ...models import CONTEXT, RealModel, chosen_models
from ...programs import QUANTMILL, Command, peer, timed
from ...report import Report, Row, number, table, times


def jobs(model: RealModel, output: Path) -> dict[str, Command]:
    on_text: Command = [QUANTMILL, *model.calibrate_arguments(), "-o", output]
    return {
        "llama-imatrix": [
            *(peer("llama-imatrix"), "-c", CONTEXT, "-o", output),
            *model.imatrix_arguments(),
        ],
        "calibrate TEXT --imatrix-only": [*on_text, "--imatrix-only"],
        "calibrate TEXT --text-only --no-losses": [*on_text, "--text-only", "--no-losses"],
        "calibrate TEXT": on_text,
        "quantize --calibrate --target-bpw 5": [
            *(QUANTMILL, "quantize", model.path, output, "--target-bpw", 5),
            *("--calibrate", "--chunks", model.calibration_chunks),
        ],
    }


def measure(options: argparse.Namespace) -> Report:
    rows: list[Row] = []
    lines = []
    for model in chosen_models(options, default=("smollm2",)):
        seconds = []
        with scratch() as folder:
            for job, command in jobs(model, folder / "out.gguf").items():
                cost = timed([*command, "-t", options.threads])
                for file in folder.iterdir():
                    file.unlink()
                rows.append({"model": model.name, "job": job, **asdict(cost)})
                seconds.append(cost.wall_seconds)
                figures = number(seconds[-1]), times(seconds[-1] / seconds[0])
                lines.append([model.name, f"`{job}`", *figures, number(cost.peak_bytes, 1e6)])
    header = ["Model", "Job", "Seconds", "Time against the peer", "Peak MB"]
    return Report(rows, {"calibration": table(header, lines, labels=2)})
