"""KLD of presets without an imatrix, and of the large presets with one."""

import argparse

from ...models import chosen_models
from ...report import Report
from ...trials import Trial, Verdicts, chosen_modes

WITHOUT_IMATRIX = ["Q2_K", "Q3_K_M", "IQ4_XS", "Q4_0", "Q4_K_M"]
WITH_IMATRIX = ["Q5_K_M", "Q6_K", "Q8_0"]


def measure(options: argparse.Namespace) -> Report:
    models = chosen_models(options)
    presets = options.presets or WITHOUT_IMATRIX + WITH_IMATRIX
    cases = {preset: preset + "+imatrix" * (preset in WITH_IMATRIX) for preset in presets}
    trials = [
        Trial(model, case, mode, preset, imatrix=preset in WITH_IMATRIX)
        for model in models
        for preset, case in cases.items()
        for mode in chosen_modes(options, ["peer", "preset"])
    ]
    verdicts = Verdicts(trials, options)
    text = verdicts.side_by_side("Preset", models, list(cases.values()))
    return Report(verdicts.rows, {"parity": text})
