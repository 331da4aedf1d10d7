"""--pad-ffn. test_architectures.py has its exactness for each architecture."""

import re
from pathlib import Path

import companions
import numpy as np
import pytest
from checkpoints import TOKENS, write_checkpoint
from family_configs import EMBEDDERS
from model_files import (
    keys_of,
    layers,
    tensors_of,
    types_of,
    values_of,
    weights,
    write_imatrix,
    write_model,
)
from paddings import assert_padding_is_inert, smallest_size

DOWN, UP, GATE = (f"blk.0.ffn_{name}.weight" for name in ("down", "up", "gate"))


def network(width, arch="llama", stated=None):
    tensors = {name: weights(name, width, 256) for name in (UP, GATE)}
    tensors[DOWN] = weights(DOWN, 256, width)
    keys = {f"{arch}.feed_forward_length": stated or width}
    return write_model("in.gguf", tensors, keys, arch)


def ones_for(width):
    return write_imatrix("ones.gguf", {UP: np.ones(256), GATE: np.ones(256), DOWN: np.ones(width)})


def write_stretched(source, path, times):
    tensors = {name: tensor.data for name, tensor in tensors_of(source).items()}
    for name, values in tensors.items():
        if found := re.search(r"ffn_(down|up|gate|gate_up)(_exps|_shexp)?\.(weight|bias)", name):
            if (found[1], found[3]) == ("down", "bias"):
                continue
            axis = -2 if found[1] != "down" and found[3] == "weight" else -1
            tensors[name] = np.repeat(values, times, axis) / (times if found[1] == "down" else 1)
    keys = keys_of(source)
    arch = keys.pop("general.architecture")[1]
    for key, (kind, value) in keys.items():
        wider = np.multiply(value, times).tolist() if "feed_forward_length" in key else value
        keys[key] = wider if isinstance(wider, list) else (kind, wider)
    write_model(path, tensors, keys, arch)


def width_in(result):
    return next(tensor["shape"][1] for tensor in result["tensors"] if tensor["name"] == DOWN)


def test_it_pads_only_on_request_and_where_that_loses_less(plan):
    words = [network(992), "out.gguf", "--imatrix", ones_for(992), "--target-bpw"]
    plain, padded = plan(*words, 3), plan(*words, 3, "--pad-ffn")
    assert (width_in(plain), width_in(padded)) == (992, 1024)
    assert (
        "zeros pad the feed-forward width from 992 to 1024, so adapters" in padded["warnings"][-1]
    )
    # The zeros are no weights, so they earn no bytes.
    assert sum(tensor["bytes"] for tensor in padded["tensors"]) <= 3 * 3 * 992 * 256 / 8
    assert plan(*words, 8.5, "--pad-ffn") == plan(*words, 8.5)

    words = [network(288), "out.gguf", "--imatrix", ones_for(288), "--target-bpw", 4]
    assert plan(*words, "--pad-ffn") == plan(*words)


@pytest.mark.parametrize(
    "kind",
    [
        "IQ1_S",
        "IQ1_M",
        "IQ2_XXS",
        "IQ2_S",
        "IQ3_XXS",
        "IQ3_S",
        "Q2_K",
        "Q3_K",
        "IQ4_XS",
        "Q4_K",
        "Q5_K",
        "Q6_K",
    ],
)
def test_every_type_keeps_the_new_rows_zero(quantmill, kind):
    words = ["quantize", network(250), "out.gguf", "--imatrix", ones_for(250), "--pad-ffn"]
    words += ["--allow-types", kind]
    quantmill(*words, "--target-size", smallest_size(quantmill, *words))
    assert set(types_of("out.gguf").values()) == {kind}
    assert keys_of("out.gguf")["quantize.quantmill.pad_ffn"][1] is True
    for name in UP, GATE:
        values = values_of(tensors_of("out.gguf")[name])
        assert values[:250].any(axis=1).all()
        assert not values[250:].any()


@pytest.mark.parametrize(
    "case",
    [
        "llama-biased",
        "phi3",
        "gpt-neox",
        "bert",
        "gemma4",
        "gemma4-moe",
        "gpt-oss",
        "mixtral",
        "granite-moe",
        "qwen2-moe",
        "qwen3-next",
        "deepseek3",
        "glm4-moe",
    ],
)
def test_a_converted_family_computes_the_same(quantmill, libllama, case):
    """Each is stretched to 7 times its widths, so that padding is worth its bytes."""
    quantmill("quantize", write_checkpoint("folder", case), "narrow.gguf", "F32")
    write_stretched("narrow.gguf", "whole.gguf", 7)
    words = ["quantize", "whole.gguf", "out.gguf", "--pad-ffn", "--allow-types", "Q6_K"]
    words += ["--tensor-type", "ffn_(up|gate)=Q8_0"]
    quantmill(*words, "--target-size", smallest_size(quantmill, *words))
    assert all(
        kind == "Q6_K"
        for n, kind in types_of("out.gguf").items()
        if "ffn_down" in n and "weight" in n
    )
    run = "embeddings" if case in EMBEDDERS else "logits"
    assert_padding_is_inert(quantmill, libllama, "whole.gguf", "out.gguf", TOKENS, run)


def output_error(inputs, path):
    """Of the down matrix alone: the up matrix says where each hidden unit went."""
    source, output = tensors_of("in.gguf"), tensors_of(path)
    places = (values_of(source[UP]) @ values_of(output[UP]).T).argmax(axis=1)
    assert len(set(places)) == len(places)
    gate = values_of(output[GATE])[places]
    assert np.abs(gate - values_of(source[GATE])).max() < 0.002
    error = values_of(output[DOWN])[:, places] - values_of(source[DOWN])
    return np.linalg.norm(inputs @ error.T)


@pytest.mark.parametrize(("kind", "panel"), [("Q3_K", 4096), ("Q3_K", 512), ("IQ3_S", 256)])
def test_importance_and_feedback_still_apply(quantmill, monkeypatch, kind, panel):
    network(928)
    inputs = companions.correlated_inputs(0, 4096, 928)
    inputs *= np.exp(np.random.default_rng(0).standard_normal(928))
    monkeypatch.setattr(companions, "NAME", DOWN)
    companions.write_calibration("c.gguf", inputs, panel, in_blocks=False)

    def error(*flags):
        words = ["quantize", "in.gguf", "out.gguf", "--pad-ffn", "--allow-types", kind, *flags]
        words += ["--tensor-type", "ffn_(up|gate)=Q8_0"]
        quantmill(*words, "--target-size", smallest_size(quantmill, *words))
        assert types_of("out.gguf")[DOWN] == kind
        return output_error(inputs, "out.gguf")

    fed_back = error("--imatrix", "c.gguf")
    Path("c.feedback.gguf").unlink()
    weighted, blind = error("--imatrix", "c.gguf"), error()
    assert fed_back < 0.7 * weighted
    assert weighted < 0.9 * blind


@pytest.mark.parametrize(
    ("arch", "stated"), [("bitnet", 992), ("apertus", 992), ("gemma3n", 992), ("llama", 1984)]
)
def test_what_zeros_might_change_is_left_with_a_warning(plan, arch, stated):
    result = plan(network(992, arch, stated), "out.gguf", "--target-bpw", 4, "--pad-ffn")
    assert width_in(result) == 992
    assert f'zeros are not known to leave this "{arch}" model' in result["warnings"][0]


def test_it_needs_a_size_target_and_is_silent_where_rows_fit(refused, plan):
    write_model("in.gguf", layers(1, "ffn_down"), arch="bitnet")
    refused("--pad-ffn needs --target-size", "quantize", "in.gguf", "Q4_K_M", "--pad-ffn")
    assert plan("in.gguf", "--target-bpw", 4.5, "--pad-ffn")["warnings"] == []
