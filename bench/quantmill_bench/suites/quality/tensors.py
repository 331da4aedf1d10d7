"""Error of each weight type on rows of the real models' tensors."""

import argparse

from ...micro import PEER_NAME, case_name, kernel_sets, measure_rows, weight_types
from ...models import chosen_models
from ...report import Report, change, ratio, table


def measure(options: argparse.Namespace) -> Report:
    models = chosen_models(options)
    for model in models:
        model.imatrix()
    isa = kernel_sets(options)[0]
    types = weight_types(options)
    works = "|".join(model.name for model in models)
    rows = measure_rows(
        f"^({works})/({'|'.join(types)})/({PEER_NAME}|{isa})/(importance/)?iterations",
        env={"QUANTMILL_BENCH_MODELS": ":".join(str(model.path) for model in models)},
    )

    def against_peer(work: str, dtype: str, importance: bool) -> str:
        ours, theirs = (
            rows.get(case_name(work, dtype, who, importance), {}).get("error")
            for who in (isa, PEER_NAME)
        )
        return change(ratio(ours, theirs))

    columns = [(model.name, importance) for model in models for importance in (False, True)]
    header = [name + ", imatrix" * importance for name, importance in columns]
    lines = [[t, *(against_peer(name, t, given) for name, given in columns)] for t in types]
    return Report(list(rows.values()), {"tensors": table(["Type", *header], lines)})
