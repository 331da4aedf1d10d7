"""Writing and quantizing models."""

import pathlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _core
from ._errors import Error
from ._model import Path
from ._tensors import Effort, as_tensor
from ._values import pack

Progress = Callable[[float], object]
#: Bytes, or text such as "7.5G".
Size = int | str
#: A LoRA adapter, perhaps with its scale.
Adapter = Path | tuple[Path, float]


class PlannedTensor(NamedTuple):
    name: str
    dtype: str
    nbytes: int
    #: Why it has this type.
    reason: str


@dataclass(frozen=True)
class Result:
    """What was written, or would be without `dry_run`."""

    files: list[pathlib.Path]
    output_bytes: int
    tensors: list[PlannedTensor] = field(repr=False)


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
    preset: str | None = None,
    *,
    progress: Progress | None = None,
    threads: int = 0,
    dry_run: bool = False,
    arch: str = "",
    lora: Adapter | Sequence[Adapter] = (),
    imatrix: Path | Sequence[Path] | None = None,
    effort: Effort = "normal",
    pure: bool = False,
    leave_output_tensor: bool = False,
    allow_requantize: bool = False,
    force: bool = False,
    output_tensor_type: str | None = None,
    token_embedding_type: str | None = None,
    tensor_types: Mapping[str, str] | None = None,
    like: Path | None = None,
    include_weights: Sequence[str] = (),
    exclude_weights: Sequence[str] = (),
    override_kv: Sequence[str] = (),
    prune_layers: Sequence[int] = (),
    split_max_size: Size | None = None,
    target_size: Size | None = None,
    target_bpw: float | None = None,
    allow_types: Sequence[str] = (),
    report: Path | None = None,
) -> Result:
    """Do what `quantmill quantize` does. The options are its flags.

    `progress` is called on this thread with the part that is done: first 0, and last 1, when the
    output is in place. An exception from it, or Ctrl-C, stops the run and passes through; the same
    call then goes on from where it stopped. `tensor_types` maps patterns to types. A size is
    a number of bytes, or text such as "7.5G".
    """
    options = locals() | {"tensor_types": list((tensor_types or {}).items())}
    plan = _core.Plan.quantize(input, output, options)
    page = None if report is None else plan.report(report, force, threads)
    result = _carry_out(plan, threads, progress, dry_run)
    if page is not None:
        page.run(1, None)
    return result
