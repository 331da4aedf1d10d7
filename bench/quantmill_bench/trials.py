"""Quantizes real models in several ways, and judges each file in llama.cpp."""

import argparse
import itertools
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
    #: Gives quantmill a calibration on these texts, in place of the peer's imatrix.
    calibration: str | None = None


MODES = {
    "peer": Mode("llama-quantize"),
    "preset": Mode("same imatrix"),
    "feedback": Mode("calibrated", calibration="own"),
    "sized": Mode("same size", sized=True),
    "both": Mode("same size, calibrated", sized=True, calibration="own"),
    "text": Mode("with prose", calibration="text"),
    "text-only": Mode("prose alone", calibration="text-only"),
    "repeated": Mode("one sentence", calibration="repeated"),
}
USUAL_MODES = list(MODES)[:5]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("quality").add_argument
    add("--presets", nargs="+", type=str.upper, metavar="PRESET", help="only these presets")
    add("--modes", nargs="+", choices=MODES, default=USUAL_MODES, help="the peer always runs")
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
    #: Whether the imatrix is of the model's own text, and not llama-imatrix's of prose.
    own_text: bool = False

    def plain_imatrix(self) -> Path:
        return self.model.own_imatrix() if self.own_text else self.model.imatrix()

    def peer_file(self) -> Path:
        imatrix: Command = ["--imatrix", self.plain_imatrix()] if self.imatrix else []
        return self.model.quantized_by_peer(str(self.preset), [*imatrix, *self.flags])

    def command(self, output: Path, more_flags: Command = ()) -> Command:
        mode = MODES[self.mode]
        flags = [*self.flags, *more_flags]
        if self.imatrix:
            texts = mode.calibration
            flags += ["--imatrix", self.model.calibration(texts) if texts else self.plain_imatrix()]
        if mode.sized:
            flags += ["--target-size", self.peer_file().stat().st_size]
        preset = [self.preset] if self.preset and not mode.sized else []
        return [QUANTMILL, "quantize", *flags, self.model.path, output, *preset]

    def make(self, folder: Path, more_flags: Command) -> Path:
        if self.mode == "peer":
            return self.peer_file()
        file = folder / f"{self.model.name}.{self.case}.{self.mode}.gguf"
        run(self.command(file, more_flags))
        return file


def judge_trials(trials: Sequence[Trial], options: argparse.Namespace) -> list[Row]:
    """The trials are of one model, which runs once on each text for all of their files."""
    rows: list[Row] = [
        {"model": trial.model.name, "case": trial.case, "mode": trial.mode}
        | {"imatrix": trial.imatrix, "chunks": trial.model.chunks}
        for trial in trials
    ]
    files: dict[int, Path] = {}
    with scratch() as folder:

        def make(place: int) -> None:
            try:
                files[place] = trials[place].make(folder, options.flags)
                rows[place]["bytes"] = files[place].stat().st_size
            except BenchError as error:
                rows[place]["failure"] = str(error)

        with ThreadPoolExecutor(options.jobs) as pool:
            list(pool.map(make, range(len(trials))))
        for text in sorted({text for trial in trials for text in trial.texts}):
            places = [place for place in sorted(files) if text in trials[place].texts]
            verdicts = trials[0].model.judged([files[place] for place in places], text)
            for place, verdict in zip(places, verdicts, strict=True):
                rows[place] |= {f"{key}_{text}": verdict[key] for key in ("kld", "kld_error")}
    return rows


class Verdicts:
    """The rows of a list of trials, in which those of a model follow each other."""

    def __init__(self, trials: Sequence[Trial], options: argparse.Namespace) -> None:
        judge("llama-perplexity")  # An unfit judge is refused before any work.
        by_model = itertools.groupby(trials, lambda trial: trial.model)
        self.rows = [row for _, own in by_model for row in judge_trials(list(own), options)]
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
