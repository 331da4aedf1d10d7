"""KLD of every preset on the tiny llama and the tiny mixture of experts, against the peer's."""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...cache import cached_file, cached_result, scratch
from ...models import infer
from ...predictions import mean_kld, random_text
from ...programs import QUANTMILL, ROOT, Command, log, peer, peer_version, run
from ...report import MISSING, Report, Row, change, table

SHAPES = ("tiny-llama", "tiny-moe")
TOKENS: Command = ("-c", 64, "--chunks", 32)
MOST_RATIO = 1.1
#: Below this KLD, the ratio of two is noise.
NEGLIGIBLE = 0.001


def peer_presets() -> list[str]:
    header = (ROOT / "data/presets/tiny-llama.tsv").read_text().partition("\n")[0]
    return header.split("\t")[3:]


def predict(model: Path, predictions: Path) -> Path:
    text = cached_file(
        "models/random.txt", [random_text()], lambda p: p.write_text(random_text(), "utf-8")
    )
    flags: Command = ["--check-tensors", "--no-warmup", "--kl-divergence-base", predictions]
    infer("llama-perplexity", "-m", model, "-f", text, *TOKENS, *flags)
    return predictions


def tiny_model(shape: str) -> Path:
    """A model that llama.cpp can run. Its predictions lie beside it, as .kld."""
    script = ROOT / "tests/generators/make_skeleton.py"

    def make(path: Path) -> None:
        run([sys.executable, script, shape, path, "--random", "--tokenizer"])
        predict(path, path.with_suffix(".kld"))

    recipe: Command = [peer_version(), script, random_text(), *TOKENS]
    return cached_file(f"models/{shape}-runnable.gguf", recipe, make)


def kld(model: Path, file: Path) -> float:
    base = model.with_suffix(".kld")

    def judge() -> dict[str, float]:
        with scratch() as folder:
            return {"kld": mean_kld(base, predict(file, folder / "other.kld"))}

    return float(cached_result(["kld", peer_version(), file, base], judge)["kld"])


def compare(shape: str, preset: str, imatrix: bool) -> Row | None:
    """None for a preset that needs the imatrix that it is not given."""
    model = tiny_model(shape)
    flags: Command = ["--imatrix", ROOT / f"data/imatrix/{shape}.imatrix.gguf"] if imatrix else []
    with scratch() as folder:
        ours = folder / "ours.gguf"
        command = [str(word) for word in (QUANTMILL, "quantize", *flags, model, ours, preset, 1)]
        plan = subprocess.run([*command, "--dry-run"], capture_output=True, text=True, check=False)
        if not imatrix and "give one with --imatrix" in plan.stderr:
            return None
        log(f"comparing {preset} on {shape}")
        run(command)
        theirs = cached_file(
            f"quantized/{shape}.{preset}{'.imatrix' * imatrix}.gguf",
            [peer_version(), model, *flags],
            lambda path: run([peer("llama-quantize"), *flags, model, path, preset, 1]),
        )
        row: Row = {"model": shape, "case": preset, "imatrix": imatrix}
        row |= {"kld": kld(model, ours), "peer_kld": kld(model, theirs)}
    if row["kld"] > max(MOST_RATIO * row["peer_kld"], NEGLIGIBLE):
        row["failure"] = f"{preset} on {shape}: KLD {row['kld']}, and the peer's {row['peer_kld']}"
    return row


def cell(row: Row | None) -> str:
    if row is None:
        return MISSING
    return f"< {NEGLIGIBLE}" if row["kld"] < NEGLIGIBLE else change(row["kld"] / row["peer_kld"])


def measure(options: argparse.Namespace) -> Report:
    presets = options.presets or peer_presets()
    columns = [(shape, imatrix) for shape in SHAPES for imatrix in (False, True)]

    def line(preset: str) -> list[Row | None]:
        return [compare(shape, preset, imatrix) for shape, imatrix in columns]

    with ThreadPoolExecutor(options.jobs) as pool:
        results = dict(zip(presets, pool.map(line, presets), strict=True))
    header = ["Preset", *(shape + ", imatrix" * imatrix for shape, imatrix in columns)]
    lines = [[preset, *map(cell, rows)] for preset, rows in results.items()]
    rows = [row for rows in results.values() for row in rows if row]
    return Report(rows, {"tiny": table(header, lines)})
