"""Quantizes real models in several ways, and has llama.cpp judge each file."""

import argparse
import os
import shlex
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .cache import scratch
from .models import RealModel
from .programs import QUANTMILL, BenchError, Command, judge, run
from .report import Row, change, number, ratio, table


@dataclass(frozen=True)
class Mode:
    label: str
    #: Asks for the size of the peer's file, in place of the preset.
    sized: bool = False
    #: Gives quantmill its own calibration, in place of the peer's imatrix.
    feedback: bool = False


MODES = {
    "peer": Mode("llama-quantize"),
    "preset": Mode("same preset"),
    "sized": Mode("same size", sized=True),
    "feedback": Mode("same preset, feedback", feedback=True),
    "both": Mode("same size, feedback", sized=True, feedback=True),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("quality").add_argument
    add("--presets", nargs="+", type=str.upper, metavar="PRESET", help="only these presets")
    add("--modes", nargs="+", choices=MODES, default=list(MODES), help="the peer always runs")
    add("--flags", type=shlex.split, default=[], help='more for quantmill: --flags="--effort best"')
    cores = len(os.sched_getaffinity(0))
    add("--jobs", type=int, default=cores, metavar="N", help="files at a time (default: all cores)")


def chosen_modes(options: argparse.Namespace, offered: Sequence[str] = tuple(MODES)) -> list[str]:
    return [mode for mode in offered if mode == "peer" or mode in options.modes]


@dataclass(frozen=True)
class Trial:
    model: RealModel
    #: What the trial is called in tables, such as its preset.
    case: str
    mode: str
    #: None if the flags name a size.
    preset: str | None
    imatrix: bool = True
    flags: Command = ()
    texts: Sequence[str] = ("prose",)

    def peer_file(self) -> Path:
        imatrix: Command = ["--imatrix", self.model.imatrix()] if self.imatrix else []
        return self.model.quantized_by_peer(str(self.preset), [*imatrix, *self.flags])

    def command(self, output: Path, more_flags: Command = ()) -> Command:
        mode = MODES[self.mode]
        flags = [*self.flags, *more_flags]
        if self.imatrix:
            flags += ["--imatrix", self.model.moments() if mode.feedback else self.model.imatrix()]
        if mode.sized:
            flags += ["--target-size", self.peer_file().stat().st_size]
        preset = [self.preset] if self.preset and not mode.sized else []
        return [QUANTMILL, "quantize", *flags, self.model.path, output, *preset]

    def judge(self, more_flags: Command) -> Row:
        row: Row = {"model": self.model.name, "case": self.case, "mode": self.mode}
        row |= {"imatrix": self.imatrix, "chunks": self.model.chunks}
        with scratch() as folder:
            try:
                if self.mode == "peer":
                    file = self.peer_file()
                else:
                    file = folder / f"{self.model.name}.{self.case}.{self.mode}.gguf"
                    run(self.command(file, more_flags))
                row["bytes"] = file.stat().st_size
                row |= {f"kld_{text}": self.model.kld(file, text) for text in self.texts}
            except BenchError as error:
                row["failure"] = str(error)
        return row


class Verdicts:
    """The rows of a list of trials."""

    def __init__(self, trials: Sequence[Trial], options: argparse.Namespace) -> None:
        judge("llama-perplexity")  # An unfit judge is refused before any work.
        with ThreadPoolExecutor(options.jobs) as pool:
            self.rows = list(pool.map(lambda trial: trial.judge(options.flags), trials))
        self._index = {(row["model"], row["case"], row["mode"]): row for row in self.rows}

    def get(self, model: RealModel, case: str, mode: str, key: str = "kld_prose") -> float | None:
        row: Row = self._index.get((model.name, case, mode), {})
        return row.get(key)

    def against_peer(
        self, model: RealModel, case: str, mode: str, key: str = "kld_prose"
    ) -> float | None:
        return ratio(self.get(model, case, mode, key), self.get(model, case, "peer", key))

    def side_by_side(self, title: str, models: Sequence[RealModel], cases: Sequence[str]) -> str:
        """A table of the peer's KLD, and of the change that quantmill makes with the same flags."""
        header = [f"{model.name}: {who}" for model in models for who in ("peer's KLD", "quantmill")]
        lines = [[case] for case in cases]
        for line, case in zip(lines, cases, strict=True):
            for model in models:
                line.append(number(self.get(model, case, "peer")))
                line.append(change(self.against_peer(model, case, "preset")))
        return table([title, *header], lines)
