"""What needs the runner: calibrating a model, and measuring what its quants lose."""

from collections.abc import Sequence

from ._command import Answer, run_command
from ._model import Path
from ._options import Adapter, GpuLayers, Paths, Progress, Size


def calibrate(
    model: Path,
    output: Path,
    text: Paths = (),
    *,
    progress: Progress | None = None,
    ctx_size: int | None = None,
    chunks: int | None = None,
    text_only: bool = False,
    seed: int | None = None,
    width: int | None = None,
    max_memory: Size | None = None,
    no_losses: bool = False,
    imatrix_only: bool = False,
    save_text: Path | None = None,
    lora: Adapter | Sequence[Adapter] = (),
    override_kv: Sequence[str] = (),
    gpu_layers: GpuLayers | None = None,
    cpu_moe: bool = False,
    threads: int = 0,
    force: bool = False,
) -> Answer:
    """Do what `quantmill calibrate` does, and return its JSON. The options are its flags.

    It writes the imatrix `output`, and its companion for error feedback. Without a `text` the
    model writes its own. `progress` is as for `quantize`. Without the runner it raises an Error
    whose code is UNSUPPORTED.
    """
    return run_command("calibrate", calibrate, locals(), ["model", "text"], "calibrate")


def evaluate(
    base: Path,
    files: Paths,
    *,
    progress: Progress | None = None,
    text: Paths = (),
    ctx_size: int | None = None,
    chunks: int | None = None,
    seed: int | None = None,
    max_memory: Size | None = None,
    lora: Adapter | Sequence[Adapter] = (),
    override_kv: Sequence[str] = (),
    gpu_layers: GpuLayers | None = None,
    cpu_moe: bool = False,
    threads: int = 0,
    force: bool = False,
) -> Answer:
    """Do what `quantmill eval` does, and return its JSON. The options are its flags.

    Each item of its "files" has "path", "bytes" and "kld". It needs the runner as `calibrate` does.
    """
    return run_command("eval", evaluate, locals(), ["base", "files"], "evaluate")
