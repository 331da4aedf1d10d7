"""KLD of the common presets with an imatrix, on two texts, in each of quantmill's modes."""

import argparse
from statistics import geometric_mean

from ...charts import Curve, quality_chart
from ...models import TEXTS, RealModel, chosen_models
from ...report import MISSING, Report, Row, change, number, table
from ...trials import MODES, Trial, Verdicts, chosen_modes

PRESETS = ["IQ2_M", "Q3_K_M", "Q4_K_M"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument_group("suite presets").add_argument(
        "--evaluate", nargs="+", choices=TEXTS, default=TEXTS, help="only on these texts"
    )


def model_table(
    verdicts: Verdicts, model: RealModel, presets: list[str], modes: list[str], texts: list[str]
) -> str:
    lines = [
        [
            preset,
            text,
            number(verdicts.get(model, preset, "peer", "bytes"), 1e6),
            number(verdicts.get(model, preset, "peer", f"kld_{text}")),
            *(change(verdicts.against_peer(model, preset, mode, f"kld_{text}")) for mode in modes),
        ]
        for text in texts
        for preset in presets
    ]
    labels = [MODES[mode].label.capitalize() for mode in modes]
    return table(["Preset", "Text", "MB", "Peer's KLD", *labels], lines, labels=2)


def summarize(
    verdicts: Verdicts, model: RealModel, presets: list[str], mode: str, text: str
) -> Row | None:
    def quotients(key: str) -> dict[str, float]:
        return {
            preset: quotient
            for preset in presets
            if (quotient := verdicts.against_peer(model, preset, mode, key))
        }

    losses, sizes = quotients(f"kld_{text}"), quotients("bytes").values()
    if not losses:
        return None
    worst = max(losses, key=losses.__getitem__)
    row: Row = {"model": model.name, "mode": mode, "text": text, "cases": len(losses)}
    row |= {"geometric_mean": geometric_mean(losses.values()), "worst": losses[worst], "at": worst}
    return row | {"smallest_size": min(sizes), "largest_size": max(sizes)}


def summary_table(summary: list[Row], modes: list[str]) -> str:
    """For each model and mode the geometric mean over all cases, and the worst case."""

    def cell(rows: list[Row]) -> str:
        if not rows:
            return MISSING
        mean = geometric_mean(row["geometric_mean"] for row in rows)
        return f"{mean:.2f} ({max(row['worst'] for row in rows):.2f})"

    models = {
        row["model"]: [it for it in summary if it["model"] == row["model"]] for row in summary
    }
    lines = [
        [name, *(cell([row for row in rows if row["mode"] == mode]) for mode in modes)]
        for name, rows in (models | {"All": summary}).items()
    ]
    return table(["Model", *(MODES[mode].label.capitalize() for mode in modes)], lines)


def curves(verdicts: Verdicts, model: RealModel, text: str) -> dict[str, Curve]:
    result: dict[str, Curve] = {}
    for row in verdicts.rows:
        if row["model"] == model.name and "failure" not in row:
            point = (row["bytes"], row[f"kld_{text}"], row["case"])
            result.setdefault(MODES[row["mode"]].label, []).append(point)
    return result


def measure(options: argparse.Namespace) -> Report:
    models, modes = chosen_models(options, ("smollm2", "granite")), chosen_modes(options)
    presets, texts = options.presets or PRESETS, options.evaluate
    trials = [
        Trial(model, preset, mode, preset, texts=texts, own_text=True)
        for model in models
        for preset in presets
        for mode in modes
    ]
    verdicts = Verdicts(trials, options)
    ours = modes[1:]
    report = Report(verdicts.rows, {})
    for model in models:
        report.sections[f"presets-{model.name}"] = model_table(
            verdicts, model, presets, ours, texts
        )

    rows = [
        summarize(verdicts, model, presets, mode, text)
        for model in models
        for mode in ours
        for text in texts
    ]
    report.summary = [row for row in rows if row]
    if report.summary:
        report.sections["presets"] = summary_table(report.summary, ours)
        panels = {model.title: curves(verdicts, model, texts[0]) for model in models}
        report.charts["quality.svg"] = quality_chart(panels)
    return report
