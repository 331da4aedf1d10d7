"""Checking and comparing models."""

import json
import pathlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _core
from ._command import Answer, run_command
from ._model import Path
from ._options import Paths, Progress

#: What `evaluate` returned, or a file with that JSON.
Evaluation = Path | Mapping[str, Any]


@dataclass(frozen=True)
class Memory:
    """The bytes that llama.cpp takes to run a model."""

    weight_bytes: int
    #: Keys, values and recurrent state.
    cache_bytes: int
    #: The part of the cache that is recurrent state.
    state_bytes: int
    compute_bytes: int
    total_bytes: int


def estimate_memory(model: Path, ctx: int, *, cache_type: str = "F16") -> Memory:
    """What `quantmill info --ctx` estimates for a context of `ctx` tokens, from the header."""
    return Memory(*_core.estimate_memory(model, ctx, cache_type))


def report(
    files: Paths,
    output: Path | None = None,
    *,
    progress: Progress | None = None,
    eval: Evaluation | Sequence[Evaluation] = (),
    base: Path | None = None,
    ctx: int | None = None,
    cache_type: str | None = None,
    threads: int = 0,
    force: bool = False,
) -> Answer:
    """Do what `quantmill report` does, and return its JSON. The options are its flags.

    `files` are GGUF models or a folder of them, and `output` is the page to write, if any. The
    result's "markdown" is the table for a model card.
    """
    given = dict(locals())
    evaluations = eval if isinstance(eval, list | tuple) else [eval]
    with tempfile.TemporaryDirectory() as folder:
        given["eval"] = [
            _as_file(each, pathlib.Path(folder, f"evaluation-{place}.json"))
            for place, each in enumerate(evaluations, 1)
        ]
        return run_command("report", report, given, ["files"], "report")


def _as_file(evaluation: object, path: pathlib.Path) -> object:
    if not isinstance(evaluation, Mapping):
        return evaluation
    path.write_text(json.dumps(dict(evaluation)))
    return path


def verify(models: Paths, *, progress: Progress | None = None, threads: int = 0) -> Answer:
    """Do what `quantmill verify` does for one model or several, and return its JSON.

    The first fault is raised as an Error, whose `answer` has them all.
    """
    return run_command("verify", verify, locals(), ["models"], "verify")


def hash(
    models: Paths = (),
    *,
    progress: Progress | None = None,
    files: bool = False,
    xxh64: bool = False,
    sha1: bool = False,
    sha256: bool = False,
    uuid: bool = False,
    all: bool = False,
    no_layer: bool = False,
    check: Path | None = None,
    threads: int = 0,
) -> Answer:
    """Do what `quantmill hash` does, and return its JSON. The options are its flags.

    A `check` that fails raises an Error, whose `answer` has each verdict.
    """
    return run_command("hash", hash, locals(), ["models"], "hash")
