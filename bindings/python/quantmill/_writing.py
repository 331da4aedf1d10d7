"""Writing and quantizing models."""

import os
import pathlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _core
from ._command import Answer, run_command, with_keywords
from ._errors import Error, ErrorCode
from ._model import Path
from ._options import Adapter, GpuLayers, Paths, Progress, Size, options_of
from ._tensors import Effort, as_tensor
from ._values import pack

#: The keywords of `quantize` that only mean something with `calibrate`.
_CALIBRATION_OPTIONS = (
    "text",
    "save_imatrix",
    "ctx_size",
    "chunks",
    "text_only",
    "seed",
    "width",
    "max_memory",
    "no_losses",
    "gpu_layers",
    "cpu_moe",
)


class PlannedTensor(NamedTuple):
    name: str
    dtype: str
    nbytes: int
    #: Why it has this type.
    reason: str
    file: pathlib.Path
    #: With `measure`: the relative error of its product with a typical input, and its part of its
    #: model's expected loss.
    weighted_error: float | None = None
    loss_share: float | None = None


@dataclass(frozen=True)
class Result:
    """What was written, or would be without `dry_run`."""

    files: list[pathlib.Path]
    output_bytes: int
    tensors: list[PlannedTensor] = field(repr=False)
    #: What a calibration did, as in the command's JSON, if one was run.
    calibration: dict[str, Any] | None = field(default=None, repr=False)


def _carry_out(plan: _core.Plan, threads: int, progress: Progress | None, dry_run: bool) -> Result:
    for line in plan.warnings:
        warnings.warn(line, stacklevel=3)
    if not dry_run:
        plan.run(threads, progress)
    return Result(plan.files, plan.output_bytes, [PlannedTensor(*row) for row in plan.tensors])


def _packed(key: str, value: object) -> _core.Value:
    try:
        return pack(value)
    except Error as error:
        raise Error(f"{key}: {error}", error.code) from None
    except TypeError as error:
        raise TypeError(f"{key}: {error}") from None


def write(
    path: Path,
    metadata: Mapping[str, Any],
    tensors: Mapping[str, Any],
    *,
    force: bool = False,
    threads: int = 0,
    progress: Progress | None = None,
) -> Result:
    """Write one GGUF file of tensors or arrays. It appears whole or not at all.

    Only with `force` may the file exist. `progress` is as for `quantize`.
    """
    model = _core.Model.of(
        {key: _packed(key, value) for key, value in metadata.items()},
        {name: as_tensor(tensor) for name, tensor in tensors.items()},
    )
    return _carry_out(_core.Plan.write(model, path, force), threads, progress, dry_run=False)


def quantize(
    input: Path,
    output: Path,
    preset: str | Sequence[str] | None = None,
    *,
    progress: Progress | None = None,
    threads: int = 0,
    dry_run: bool = False,
    force: bool = False,
    report: Path | None = None,
    measure: bool = False,
    arch: str = "",
    lora: Adapter | Sequence[Adapter] = (),
    target_size: Size | Sequence[Size] | None = None,
    target_bpw: float | Sequence[float] | None = None,
    target_memory: Size | Sequence[Size] | None = None,
    ctx: int | None = None,
    cache_type: str | None = None,
    allow_types: Sequence[str] = (),
    pad_ffn: bool = False,
    pure: bool = False,
    leave_output_tensor: bool = False,
    allow_requantize: bool = False,
    output_tensor_type: str | None = None,
    token_embedding_type: str | None = None,
    tensor_types: Mapping[str, str] | None = None,
    tensor_type_file: Paths = (),
    like: Path | None = None,
    imatrix: Paths | None = None,
    include_weights: Sequence[str] = (),
    exclude_weights: Sequence[str] = (),
    effort: Effort = "normal",
    override_kv: Sequence[str] = (),
    prune_layers: Sequence[int] = (),
    split_max_size: Size | None = None,
    split_max_tensors: int | None = None,
    split_by_layers: int | None = None,
    no_tensor_first_split: bool = False,
    keep_split: bool = False,
    calibrate: bool = False,
    text: Paths = (),
    save_imatrix: Path | None = None,
    ctx_size: int | None = None,
    chunks: int | None = None,
    text_only: bool = False,
    seed: int | None = None,
    width: int | None = None,
    max_memory: Size | None = None,
    no_losses: bool = False,
    gpu_layers: GpuLayers | None = None,
    cpu_moe: bool = False,
) -> Result:
    """Do what `quantmill quantize` does. The options are its flags.

    Several presets and size targets are made from one read, in the folder `output`. A size is a
    number of bytes, or text such as "7.5G". `tensor_types` maps patterns to types. `measure` gives
    each tensor of the result its error. `calibrate` and the options after it need the runner.

    `progress` is called on this thread with the part that is done: first 0, and last 1, when the
    output is in place. An exception from it, or Ctrl-C, stops the run and passes through; the same
    call then goes on from where it stopped.
    """
    given = dict(locals())
    if calibrate:
        given = _for_the_command(given)
        answer = run_command(
            "quantize", quantize, given, ["input", "output", "preset"], "calibrate"
        )
        return _result_of(answer, given)

    for name in ("input", "output", "progress", "dry_run", "report"):
        del given[name]
    options = [
        (name, "true" if text is None else text) for name, text in options_of(quantize, given)
    ]
    for name, _ in options:
        if name in _CALIBRATION_OPTIONS:
            raise Error(f"`{name}` needs `calibrate`", ErrorCode.INVALID_ARGUMENT)
    plan = _core.Plan.quantize(input, output, options)
    page = None if report is None else plan.report(report, force, threads)
    result = _carry_out(plan, threads, progress, dry_run)
    if page is not None:
        page.run(1, None)
    return result


def _for_the_command(given: dict[str, Any]) -> dict[str, Any]:
    """The command always measures, and takes its presets as one word."""
    presets = [text or "" for _, text in options_of(quantize, {"preset": given["preset"]})]
    output = os.fsdecode(given["output"])
    if output.replace("_", "").isalnum():
        output = f"./{output}"  # Or it could pass for a preset, or a number of threads.
    return given | {"preset": ",".join(presets) or None, "output": output, "measure": False}


def _result_of(answer: Answer, keywords: Mapping[str, Any]) -> Result:
    files = [pathlib.Path(file["path"]) for file in answer["files"]]
    tensors = [
        PlannedTensor(
            row["name"],
            row["type"],
            row["bytes"],
            with_keywords(row["reason"], keywords),
            files[row["file"]],
            row.get("weighted_error"),
            row.get("loss_share"),
        )
        for row in answer["tensors"]
    ]
    return Result(files, answer["output_bytes"], tensors, answer.get("calibration"))
