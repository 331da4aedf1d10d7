"""KLD of GPT-2 with all its layers in each weight type (4 chunks by default)."""

import argparse
import json
from pathlib import Path

from ...micro import weight_types
from ...models import chosen_models
from ...programs import run
from ...report import Report
from ...trials import Trial, Verdicts, chosen_modes


def planned_layer_types(trial: Trial) -> set[str]:
    plan = json.loads(run(trial.command(Path("unwritten.gguf"), ["--dry-run", "--json"])).stdout)
    return {tensor["type"] for tensor in plan["tensors"] if tensor["name"].startswith("blk.")}


def measure(options: argparse.Namespace) -> Report:
    models = chosen_models(options, default=("gpt2",), chunks=4)
    types = weight_types(options)
    # The embedding stays at 16 bits, so that all the loss comes from the type under test.
    flags = ["--token-embedding-type", "F16", "--tensor-type"]
    trials = [
        Trial(model, dtype, mode, "Q8_0", flags=[*flags, rf"^blk\.={dtype}"])
        for model in models
        for dtype in types
        for mode in chosen_modes(options, ["peer", "preset"])
    ]
    verdicts = Verdicts(trials, options)
    for trial, row in zip(trials, verdicts.rows, strict=True):
        is_ours = trial.mode != "peer" and "failure" not in row
        if is_ours and planned_layer_types(trial) != {"F32", trial.case}:
            row["failure"] = f"not all layers of {trial.model.name} became {trial.case}"
    return Report(verdicts.rows, {"types": verdicts.side_by_side("Type", models, types)})
