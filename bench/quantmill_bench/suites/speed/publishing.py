"""From a folder to five calibrated quants with their KLD, against llama.cpp's four tools."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from ...cache import scratch
from ...models import CONTEXT, RealModel, chosen_models
from ...programs import QUANTMILL, Command, judge, log, peer, timed
from ...report import Report, Row, number, ratio, table, times
from ...sources import SOURCES
from .conversion import CONVERTER, converter_python
from .whole import warm

PRESETS = ["Q2_K", "Q3_K_M", "Q4_K_M", "Q5_K_M", "Q6_K"]
STEPS = ["Convert", "Calibrate", "Quantize", "Measure"]
#: By default the model adds a text of its own, so the two sides no longer see the same tokens.
MIXED = "Calibrate, with the model's own text too"


#: Each command with its step. It is run before the next is made.
Steps = Iterator[tuple[str, Command]]


def peer_steps(model: RealModel, work: Path, threads: int) -> Steps:
    base, imatrix, logits = work / "floats.gguf", work / "imatrix.gguf", work / "base.kld"
    running: Command = ["-c", CONTEXT, "-t", threads, "--fit", "off"]
    floats: Command = ["--outtype", SOURCES[model.name].floats.lower(), "--outfile", base]
    yield "Convert", [converter_python(), CONVERTER, model.folder, *floats]
    text: Command = ["-f", model.text("calibration"), "--chunks", model.calibration_chunks]
    yield (
        "Calibrate",
        [peer("llama-imatrix"), *running, "-m", base, *text, "-o", imatrix, "--no-ppl"],
    )
    perplexity: Command = [judge("llama-perplexity"), *running, "--kl-divergence-base", logits]
    yield "Measure", [*perplexity, "-m", base, "-f", model.text("prose"), "--chunks", model.chunks]
    for preset in PRESETS:
        file = work / f"{preset}.gguf"
        yield (
            "Quantize",
            [peer("llama-quantize"), "--imatrix", imatrix, base, file, preset, threads],
        )
        yield "Measure", [*perplexity, "-m", file, "--kl-divergence"]


def own_steps(model: RealModel, work: Path, threads: int) -> Steps:
    imatrix, quants = work / "imatrix.gguf", work / "quants"
    quants.mkdir()
    running: Command = ["-c", CONTEXT, "-t", threads]
    # As in `quantize --calibrate`, presets need no measured losses.
    text: Command = [model.text("calibration"), "--chunks", model.calibration_chunks, "--no-losses"]
    calibrate: Command = [QUANTMILL, "calibrate", model.folder, *text, *running, "-o", imatrix]
    yield "Calibrate", [*calibrate, "--text-only"]
    words: Command = [model.folder, f"{quants}/", ",".join(PRESETS), threads]
    yield "Quantize", [QUANTMILL, "quantize", "--imatrix", imatrix, *words]
    prose: Command = ["--text", model.text("prose"), "--chunks", model.chunks]
    yield "Measure", [QUANTMILL, "eval", model.folder, *sorted(quants.iterdir()), *prose, *running]
    yield MIXED, calibrate


def measure(options: argparse.Namespace) -> Report:
    rows: list[Row] = []
    lines = []
    for model in chosen_models(options, default=("granite",)):
        for file in model.folder.iterdir():
            warm(file)
        seconds: dict[tuple[str, str], float] = defaultdict(float)
        for program, steps in (("peer", peer_steps), ("quantmill", own_steps)):
            with scratch() as work:
                for step, command in steps(model, work, options.threads):
                    log(f"timing {program}: {step}")
                    cost = timed(command)
                    rows.append(
                        {"model": model.name, "program": program, "step": step, **asdict(cost)}
                    )
                    seconds[program, step] += cost.wall_seconds
        pairs = {step: (seconds["peer", step], seconds.get(("quantmill", step))) for step in STEPS}
        peer_total, own_total = (sum(pair[side] or 0 for pair in pairs.values()) for side in (0, 1))
        more = seconds["quantmill", MIXED] - seconds["quantmill", "Calibrate"]
        pairs["All"] = peer_total, own_total
        pairs[MIXED] = seconds["peer", "Calibrate"], seconds["quantmill", MIXED]
        pairs["All, with that"] = peer_total, own_total + more
        for step, (theirs, ours) in pairs.items():
            lines.append(
                [model.name, step, number(theirs), number(ours), times(ratio(ours, theirs))]
            )
    header = ["Model", "Step", "llama.cpp, s", "quantmill, s", "Time against the peer"]
    return Report(rows, {"publishing": table(header, lines, labels=2)})
