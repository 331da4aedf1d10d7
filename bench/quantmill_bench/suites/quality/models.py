"""Downloads and converts the real models, and checks each by its perplexity in llama.cpp."""

import argparse

from ...models import TEXTS, chosen_models
from ...report import Report, Row, number, table
from ...sources import SOURCES


def measure(options: argparse.Namespace) -> Report:
    rows: list[Row] = []
    lines = []
    for model in chosen_models(options):
        repository, weights = SOURCES[model.name].repository, model.weights
        figures = {f"perplexity_{text}": model.perplexity(text) for text in TEXTS}
        rows.append({"model": model.name, "repository": repository, "weights": weights, **figures})
        lines.append([model.name, repository, number(weights, 1e6), *map(number, figures.values())])
    header = ["Model", "From", "Million weights", *(f"Perplexity, {text}" for text in TEXTS)]
    return Report(rows, {"models": table(header, lines, labels=2)})
