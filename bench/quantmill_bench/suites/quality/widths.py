"""KLD of the layers with error feedback in panels of several widths."""

import argparse
from pathlib import Path

from ...models import RealModel, chosen_models
from ...report import Report, change, number, ratio, table
from ...trials import Trial, Verdicts

PRESETS = ["Q3_K_M", "Q4_K_M"]
#: None is the default, which for these models is whole rows.
WIDTHS = [256, 1024, None]


def imatrices(model: RealModel) -> dict[str, Path]:
    feedback = {str(width or "Whole rows"): model.calibration("text", width) for width in WIDTHS}
    return {"No feedback": model.imatrix(), **feedback}


def measure(options: argparse.Namespace) -> Report:
    models = chosen_models(options, default=("distilgpt2",))
    presets = options.presets or PRESETS
    # The embedding stays at 16 bits, since its rows are narrow and its gain would hide the rest.
    flags = ["--token-embedding-type", "F16", "--imatrix"]
    trials = [
        Trial(model, f"{preset} {label}", "preset", preset, imatrix=False, flags=[*flags, file])
        for model in models
        for label, file in imatrices(model).items()
        for preset in presets
    ]
    verdicts = Verdicts(trials, options)
    lines = []
    for model in models:
        for preset in presets:
            plain, *fed = (verdicts.get(model, f"{preset} {w}", "preset") for w in imatrices(model))
            changes = [change(ratio(kld, plain)) for kld in fed]
            lines.append([model.name, preset, number(plain), *changes])
    header = ["Model", "Preset", *imatrices(models[0])]
    return Report(verdicts.rows, {"widths": table(header, lines, labels=2)})
