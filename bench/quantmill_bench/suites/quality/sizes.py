"""KLD of a calibrated --target-bpw at eight rising budgets; fails unless it falls at each step."""

import argparse
from itertools import pairwise

from ...models import chosen_models
from ...report import Report, number, table
from ...trials import Trial, Verdicts

#: SmolLM2 cannot go far below these, since 256 divides few of its rows.
BITS = ["4.2", "4.5", "4.8", "5.2", "5.6", "6.2", "6.8", "7.6"]


def measure(options: argparse.Namespace) -> Report:
    models = chosen_models(options, default=("smollm2",))
    trials = [
        Trial(model, bits, "feedback", None, flags=["--target-bpw", bits])
        for model in models
        for bits in BITS
    ]
    verdicts = Verdicts(trials, options)
    for smaller, larger in pairwise(row for row in verdicts.rows if "failure" not in row):
        if smaller["model"] == larger["model"] and larger["kld_prose"] >= smaller["kld_prose"]:
            larger["failure"] = f"{larger['model']} is no better at {larger['case']} bits"

    columns = [("MB", "bytes", 1e6), ("KLD", "kld_prose", 1)]
    header = [f"{model.name}: {label}" for model in models for label, _, _ in columns]
    lines = [
        [bits]
        + [
            number(verdicts.get(m, bits, "feedback", k), unit)
            for m in models
            for _, k, unit in columns
        ]
        for bits in BITS
    ]
    return Report(verdicts.rows, {"sizes": table(["Bits per weight", *header], lines)})
