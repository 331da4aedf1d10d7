"""Fails unless GPT-2 in Q4_K_M runs in llama.cpp, writes English, and matches the peer's KLD."""

import argparse
import re

from ...cache import scratch
from ...models import INFERENCE, ONE_THREAD, chosen_models
from ...programs import judge, run
from ...report import Report
from ...trials import Trial, Verdicts

PRESET = "Q4_K_M"
PROMPT = "The history of the city begins"
KLD_LIMIT = 1.03


def is_english(text: str, dictionary: str) -> bool:
    """Whether a text has many different words, nearly all of which the dictionary has too."""
    words, known = (set(re.findall(r"[^\W\d]+", each.lower())) for each in (text, dictionary))
    return len(words) >= 10 and len(words & known) >= 0.8 * len(words)


def continuation(trial: Trial) -> str:
    with scratch() as folder:
        file = folder / "model.gguf"
        run(trial.command(file))
        sampling = ["-p", PROMPT, "-n", "40", "--temp", "0", "--repeat-penalty", "1.2", "-no-cnv"]
        program = judge("llama-completion")
        printed = run([program, "-m", file, "--check-tensors", *INFERENCE, *sampling], ONE_THREAD)
    return " ".join(printed.stdout.split())


def measure(options: argparse.Namespace) -> Report:
    models = chosen_models(options, default=("gpt2",))
    modes = ("peer", "preset")
    trials = [Trial(m, PRESET, mode, PRESET, imatrix=False) for m in models for mode in modes]
    verdicts = Verdicts(trials, options)
    parts = [verdicts.side_by_side("Preset", models, [PRESET])]
    for trial, row in zip(trials, verdicts.rows, strict=True):
        if trial.mode == "peer" or "failure" in row:
            continue
        row["text"] = continuation(trial)
        parts.append(f"> {row['text']}")
        if not is_english(row["text"], trial.model.text("prose").read_text(encoding="utf-8")):
            row["failure"] = f"{trial.model.name} writes no sensible text"
        if (verdicts.against_peer(trial.model, PRESET, trial.mode) or 0) > KLD_LIMIT:
            row["failure"] = f"{trial.model.name} has over {KLD_LIMIT} times the peer's KLD"
    return Report(verdicts.rows, {"check": "\n\n".join(parts)})
