"""Each family's tiny checkpoint against Transformers, and against llama.cpp's converter."""

import json
import os

import gguf
import numpy as np
import pytest
from checkpoints import TOKENS, digest, download, folded, random_tensors, write_checkpoint
from family_configs import CONFIGS, EMBEDDERS, FULL, PUBLISHED, RECORDS, SLIDING

OUTPUTS = np.load(RECORDS / "outputs.npz")
PEER_TENSORS = json.loads((RECORDS / "converter.json").read_text())

# The kinds of tensor that llama.cpp's converter lacks or has otherwise. The logits judge those.
LONG_FACTORS = {"rope_factors_long.weight", "rope_factors_short.weight"}
# Older releases of llama.cpp do not load these when they are fused. The mixture has them apart.
FUSED = {f"{name}.weight" for name in ("attn_qkv", "attn_gate", "attn_qkv_gate")}
FUSED |= {f"ssm_{name}.weight" for name in ("beta", "alpha", "beta_alpha")}
PEER_FAULTS = {
    "rope-yarn-betas": {"rope_freqs.weight"},  # Its betas go to keys that are not read.
    "rope-long": LONG_FACTORS,
    "rope-short": LONG_FACTORS,
    "qwen2-moe": {"output.weight"},  # These two are tied, and do not load without a copy.
    "olmo2": {"output.weight"},
    "qwen3.5": FUSED,
    "qwen3.5-multimodal": FUSED,
}
PEER_FAILS = {case for case, found in PEER_TENSORS.items() if isinstance(found, str)}


def digests_of(model):
    return folded({tensor.name: digest(tensor) for tensor in gguf.GGUFReader(model).tensors})


@pytest.fixture
def convert(quantmill, tmp_path):
    def to_f32(case, **changes):
        folder = write_checkpoint(tmp_path / "folder", case, **changes)
        quantmill("quantize", folder, tmp_path / "model.gguf", "F32")
        return tmp_path / "model.gguf"

    return to_f32


@pytest.fixture
def errors(libllama):
    """The relative error of each token's logits or embedding."""

    def against_record(case, model):
        run = libllama.embeddings if case in EMBEDDERS else libllama.logits
        expected = OUTPUTS[case].astype(np.float32)
        found = run(model, TOKENS, f32_cache=True)[:, : expected.shape[1]]
        return np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)

    return against_record


@pytest.mark.parametrize("case", CONFIGS)
def test_it_computes_what_transformers_does(quantmill, convert, errors, case):
    model = convert(case)
    quantmill("verify", model)
    found = errors(case, model)
    assert np.median(found) < 0.005
    assert found.max() < 0.05


@pytest.mark.parametrize("case", [case for case in CONFIGS if case not in PEER_FAILS])
def test_its_tensors_are_those_of_the_peer(convert, case):
    ours, theirs = digests_of(convert(case)), PEER_TENSORS[case]
    differing = {kind for kind in ours | theirs if ours.get(kind) != theirs.get(kind)}
    assert differing == PEER_FAULTS.get(case, set())


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        *((case, {"rope_scaling": None}) for case in ("rope-linear", "rope-llama3", "rope-yarn")),
        *((case, {"rope_scaling": None}) for case in ("rope-short", "qwen2-yarn", "phi3", "phi4")),
        *((case, {"rope_scaling": None}) for case in ("deepseek2", "deepseek3", "olmo3")),
        *((case, {"rope_parameters": None}) for case in ("rope-llama3-new", "rope-long")),
        *(
            (f"rope-yarn-{case}", {"rope_scaling": CONFIGS["rope-yarn"]["rope_scaling"]})
            for case in ("factor", "mscale", "betas")
        ),
        *((case, {"rope_theta": 1e4}) for case in ("mixtral", "smollm3", "gpt-oss", "gemma3")),
        ("gemma3", {"rope_local_base_freq": 1e4}),
        ("gemma3", {"sliding_window_pattern": 6}),
        ("gemma2", {"attn_logit_softcapping": 50}),
        ("gemma2", {"sliding_window": 9}),
        ("olmo3", {"layer_types": [SLIDING, FULL] * 2}),
        ("qwen3-next", {"partial_rotary_factor": 0.5}),
        ("gpt-neox", {"rotary_emb_base": 1e4}),
        ("gpt-neox", {"use_parallel_residual": False}),
        ("llama-tied", {"rms_norm_eps": 1e-6}),
        ("granite", {"attention_multiplier": 0.25}),
        ("mixtral", {"num_experts_per_tok": 3}),
        ("deepseek3", {"n_group": 1}),
        ("deepseek3", {"scoring_func": "softmax"}),
        ("glm4-moe", {"norm_topk_prob": False}),
    ],
    ids=str,
)
def test_the_record_shows_a_wrong_setting(convert, errors, case, fault):
    assert np.median(errors(case, convert(case, config=fault))) > 0.02


@pytest.mark.parametrize(
    ("case", "ending", "fault"),
    [
        ("gemma3", "k_norm.weight", lambda values: values - 1),
        ("qwen3.5", "linear_attn.norm.weight", lambda values: values + 1),
        ("qwen3.5", "A_log", np.flip),
        ("qwen3-next", "dt_bias", np.flip),
        ("gpt-oss", "sinks", np.flip),
        ("gpt-oss", "gate_up_proj_bias", np.flip),
        ("deepseek3", "e_score_correction_bias", np.flip),
        ("gemma4-moe", "per_expert_scale", np.flip),
    ],
)
def test_the_record_shows_a_wrong_small_tensor(convert, errors, case, ending, fault):
    tensors = {n: fault(t) if n.endswith(ending) else t for n, t in random_tensors(case).items()}
    assert np.median(errors(case, convert(case, tensors=tensors))) > 0.02


@pytest.mark.parametrize(
    ("case", "pool"),
    [
        ("bert", lambda rows: rows.mean(axis=0)),
        ("roberta", lambda rows: rows[0]),
        ("qwen3-embedding", lambda rows: rows[-1]),
    ],
)
def test_an_embedding_model_pools_as_its_module_says(convert, libllama, case, pool):
    expected = pool(OUTPUTS[case].astype(np.float32))
    found = libllama.pooled(convert(case), TOKENS, f32_cache=True)[: len(expected)]
    assert np.linalg.norm(found - expected) < 0.005 * np.linalg.norm(expected)


@pytest.mark.parametrize("case", PUBLISHED)
def test_a_published_model(quantmill, errors, tmp_path, case):
    try:
        folder = download(PUBLISHED[case])
    except OSError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
    model = tmp_path / "model.gguf"
    quantmill("quantize", folder, model, "F32")
    assert np.median(errors(case, model)) < 0.005
    assert digests_of(model) == PEER_TENSORS[case]
    model.unlink()
