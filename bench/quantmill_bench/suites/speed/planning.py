"""Time and memory to plan Q4_K_M of a sparse FP8 folder of DeepSeek V3's shape."""

import argparse
import json
import math
import sys

from ...cache import scratch
from ...programs import QUANTMILL, ROOT, Command, run
from ...report import Report, number, table
from .whole import time_job


def measure(options: argparse.Namespace) -> Report:
    depth: Command = ["--layers", options.layers] if options.layers else []
    with scratch() as work:
        folder = work / "deepseek-v3"
        run([sys.executable, ROOT / "tests/generators/make_sparse_checkpoint.py", folder, *depth])
        index = json.loads((folder / "model.safetensors.index.json").read_bytes())
        command: Command = [QUANTMILL, "quantize", "--dry-run", folder, work / "o.gguf", "Q4_K_M"]
        # The first run reads its samples from holes in the files, so it counts too.
        row = time_job(lambda _: command, options.repeat or 1)
        planned = json.loads(run([*command, "--json"]).stdout)["tensors"]

    row |= {"source_tensors": len(index["weight_map"]), "tensors": len(planned)}
    row["weights"] = sum(math.prod(tensor["shape"]) for tensor in planned)
    columns = {
        "Tensors in the folder": f"{row['source_tensors']:,}",
        "In the plan": f"{row['tensors']:,}",
        "Billion weights": number(row["weights"], 1e9),
        "Seconds": number(row["wall_seconds"]),
        "Peak MB": number(row["peak_bytes"], 1e6),
    }
    return Report([row], {"planning": table(list(columns), [list(columns.values())], labels=0)})
