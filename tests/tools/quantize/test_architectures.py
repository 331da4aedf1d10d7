"""The tiny model that llama.cpp's own tests write for each architecture."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from libllama import LlamaError
from memory_checks import misestimates
from paddings import assert_padding_is_inert, smallest_size

TOKENS = [1, 7, 42, 99]
PRESETS = ["Q8_0", "Q4_K_M", "Q3_K_S", "MXFP4_MOE"]
# What llama-quantize converts and quantmill keeps, as patterns by architecture.
KEPT_BY_US = {"qwen4exp": r"ple_norm_|ple_conv1d"}
# The tiny models in which so much stays F32 that no file of 9 bits a weight is possible.
MOSTLY_KEPT = {"glm5-next", "kimi-k31", "qwen4exp", "zaya1"}
# Those whose caches are compressed or pooled in ways of their own.
NOT_ESTIMATED = {"deepseek4", "deepseek41", "dots3note", "glm5-next", "inkling2", "qwen3tts"}
NOT_ESTIMATED |= {"qwen4exp"}
# Those that have no such width, or for which zeros are not known to be exact.
NOT_PADDED = {"deepseek4", "deepseek41", "mamba", "mamba2", "arctic", "cogvlm", "grovemoe"}
NOT_PADDED |= {"hrm_text", "inkling2", "metis16", "mpt", "muse-spark", "pockettts", "qwen"}
NOT_PADDED |= {"qwen3tts"}
PEER_LINE = re.compile(r"^\[ *\d+/ *\d+\] +(\S+) .*?type = +(\w+),(?:.*\((\w+)\))?", re.MULTILINE)


@pytest.fixture
def models(architectures):
    return architectures


def assert_no_complaint(check, models):
    """Shows all that check(model) yields, so that one run names each wrong architecture."""
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda model: [f"{model.stem}: {text}" for text in check(model)], models)
    complaints = [text for texts in found for text in texts]
    assert not complaints, "\n".join(complaints)


def architecture_of(model):
    return model.stem.rsplit("-", 1)[0]


def failure_to_run(libllama, path):
    try:
        return None if np.isfinite(libllama.logits(path, TOKENS)).all() else "logits are not finite"
    except LlamaError as error:
        return str(error)[-300:]


def test_presets_give_the_types_of_llama_quantize(models, quantmill, peer):
    def check(model):
        result = quantmill("quantize", "--dry-run", "--json", model, "./", ",".join(PRESETS))
        plan = json.loads(result.stdout)
        if any("unknown" in warning for warning in plan["warnings"]):
            yield "the architecture is unknown"
        kept = KEPT_BY_US.get(architecture_of(model), "^$")
        for index, preset in enumerate(PRESETS):
            ours = {t["name"]: t for t in plan["tensors"] if t["file"] == index}
            log = peer("llama-quantize", "--dry-run", model, "out.gguf", preset).stderr
            theirs = {name: (new or old).upper() for name, old, new in PEER_LINE.findall(log)}
            if theirs.keys() != ours.keys():
                yield f"{preset}: only one has {theirs.keys() ^ ours.keys()}"
                continue
            for name, tensor in ours.items():
                wanted = tensor["source_type"] if re.search(kept, name) else theirs[name]
                if tensor["type"] != wanted:
                    yield f"{preset}: {name} is {tensor['type']}, not {wanted}"

    assert_no_complaint(check, models)


def test_quants_give_finite_logits(models, quantmill, libllama, in_memory_folder):
    def check(model):
        folder = Path(model.stem)
        folder.mkdir()
        command = ["quantize", "-t", 1, "--effort", "fast", model, f"{folder}/"]
        quantmill(*command, "Q8_0,Q4_K_M")
        quantmill(*command, "--target-size", (folder / f"{model.stem}-Q4_K_M.gguf").stat().st_size)
        is_refused = architecture_of(model) in MOSTLY_KEPT
        words = ["quantize", "-t", 1, model, f"{folder}/", "--target-bpw", 9]
        assert ("cannot be met" in quantmill(*words, status=int(is_refused)).stderr) == is_refused
        for output in folder.iterdir():
            if failure := failure_to_run(libllama, output):
                yield f"{output.name}: {failure}"
        shutil.rmtree(folder)

    assert_no_complaint(check, models)


def test_a_pruned_model_runs_or_is_refused(models, quantmill, libllama, in_memory_folder):
    pruned = []

    def check(model):
        output = f"{model.stem}.gguf"
        result = quantmill("quantize", "--prune-layers", 0, model, output, "COPY", status=None)
        if result.returncode != 0:
            if "--prune-layers" not in result.stderr:
                yield result.stderr
            return
        pruned.append(model)
        if failure := failure_to_run(libllama, output):
            yield failure
        Path(output).unlink()

    assert_no_complaint(check, models)
    assert len(pruned) > len(models) / 2


def test_memory_is_estimated_or_refused_by_name(models, quantmill, libllama):
    def check(model):
        name = architecture_of(model)
        if name not in NOT_ESTIMATED:
            yield from misestimates(quantmill, libllama, model, [300, 20000])
        elif f'"{name}" cannot be' not in quantmill("info", "--ctx", 512, model, status=1).stderr:
            yield "it is not refused by name"

    assert_no_complaint(check, models)


def test_padding_changes_no_logit(models, quantmill, libllama, in_memory_folder):
    padded = set()

    def check(model):
        names = str(json.loads(quantmill("info", "--json", model).stdout)["tensors"])
        # Where the dense matrices gain nothing, the experts are padded without them.
        is_mixed = "ffn_down.weight" in names and "ffn_down_exps" in names
        for rules in [[], ["--tensor-type", r"ffn_down\.w=F16"]][: 1 + is_mixed]:
            output = Path(f"{model.stem}.gguf")
            words = ["quantize", "-t", 1, "--effort", "fast", "--allow-types", "Q2_K", "--pad-ffn"]
            words += [*rules, model, output]
            result = quantmill(*words, "--target-size", smallest_size(quantmill, *words))
            if "zeros pad" in result.stderr:
                padded.add(architecture_of(model))
                try:
                    assert_padding_is_inert(quantmill, libllama, model, output, TOKENS)
                except AssertionError as error:
                    yield str(error)[-300:]
            output.unlink()

    assert_no_complaint(check, models)
    assert {architecture_of(model) for model in models} - padded == NOT_PADDED
