"""What llama.cpp would not load, or would compute differently, is one line that names it."""

import numpy as np
import pytest
from checkpoints import random_tensors, write_checkpoint, write_pooling
from family_configs import CONFIGS, FULL, LINEAR, LLAMA3, LONG, SLIDING, YARN

BETA = {"rope_scaling": CONFIGS["deepseek3"]["rope_scaling"] | {"beta_fast": 1.0}}
GROUPS = {"topk_method": "group_limited_greedy", "n_group": 4, "topk_group": 2}


@pytest.fixture
def refuses(refused):
    return lambda cause, folder: refused(cause, "quantize", folder, "out.gguf", "F32")


@pytest.mark.parametrize(
    ("case", "config", "cause"),
    [
        ("llama", {"architectures": ["MambaForCausalLM"]}, "class MambaForCausalLM"),
        ("bert", {"architectures": ["BertForTokenClassification"]}, "BertForTokenClassification"),
        ("llama", {"hidden_act": "relu"}, '"hidden_act" is "relu", but llama.cpp\'s llama'),
        ("gemma2", {"hidden_activation": "silu"}, '"hidden_activation" is "silu"'),
        ("gpt2", {"activation_function": "quick_gelu"}, '"activation_function" is "quick_gelu"'),
        ("gpt-neox", {"hidden_act": "relu"}, '"hidden_act" is "relu"'),
        ("bert", {"hidden_act": "relu"}, '"hidden_act" is "relu"'),
        ("bert", {"position_embedding_type": "relative_key"}, '"position_embedding_type"'),
        ("bert", {"is_decoder": True}, '"is_decoder" is true'),
        ("qwen3", {"is_causal": False}, '"is_causal" is false'),
        ("gemma3", {"use_bidirectional_attention": True}, '"use_bidirectional_attention"'),
        ("gemma4", {"use_bidirectional_attention": "all"}, '"use_bidirectional_attention"'),
        ("gpt2", {"scale_attn_weights": False}, '"scale_attn_weights" is false'),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, '"scale_attn_by_inverse_layer_idx"'),
        ("gemma2", {"query_pre_attn_scalar": 16}, '"query_pre_attn_scalar" is 16'),
        ("gemma3", {"num_hidden_layers": 62}, '"query_pre_attn_scalar" is 32'),
        ("gemma2", {"attn_logit_softcapping": None}, '"attn_logit_softcapping" is null'),
        ("gemma2", {"final_logit_softcapping": None}, '"final_logit_softcapping" is null'),
        ("gemma3", {"attn_logit_softcapping": 50}, '"attn_logit_softcapping" is 50'),
        ("gemma2", {"tie_word_embeddings": False}, '"tie_word_embeddings" is false'),
        ("gpt-oss", {"swiglu_limit": 10}, '"swiglu_limit" is 10'),
        ("granite", {"residual_multiplier": 0}, "residual_multiplier = 0"),
        # Biases and heads.
        ("qwen3", {"attention_bias": True}, '"attention_bias" is true'),
        ("deepseek3", {"attention_bias": True}, '"attention_bias" is true'),
        ("gpt-neox", {"attention_bias": False}, '"attention_bias" is false'),
        ("smollm3", {"mlp_bias": True}, '"mlp_bias" is true'),
        ("qwen2", {"head_dim": 32}, '"head_dim" is 32'),
        ("llama", {"num_key_value_heads": 3}, '"num_key_value_heads" is 3'),
        ("qwen3.5", {"linear_value_head_dim": 32}, '"linear_value_head_dim" is 32'),
        ("llama", {"per_layer_config": {"1": {"head_dim": 8}}}, '"per_layer_config"'),
        ("gemma4", {"per_layer_config": {"1": {"sliding_window": 4}}}, "sliding_window"),
        # Windows and patterns.
        ("mistral", {"sliding_window": 8}, '"sliding_window" is 8'),
        ("qwen2", {"use_sliding_window": True, "max_window_layers": 1}, '"sliding_window" is 8'),
        ("olmo3", {"layer_types": [SLIDING, FULL, FULL, FULL]}, '"layer_types" is irregular'),
        ("gpt-oss", {"layer_types": [FULL, SLIDING]}, '"layer_types"'),
        ("qwen3.5", {"layer_types": [LINEAR, FULL]}, '"layer_types" has nothing for layer 2'),
        ("smollm3", {"no_rope_layers": [1, 0, 1, 0, 1]}, '"no_rope_layers"'),
        ("gemma4", {"num_kv_shared_layers": 1}, '"num_kv_shared_layers" is 1'),
        # Experts.
        ("qwen2-moe", {"norm_topk_prob": True}, '"norm_topk_prob" is true'),
        ("qwen3-moe", {"norm_topk_prob": False}, '"norm_topk_prob" is false'),
        ("qwen3-next", {"norm_topk_prob": False}, '"norm_topk_prob" is false'),
        ("qwen3-moe", {"mlp_only_layers": [0]}, '"mlp_only_layers" is [0]'),
        ("qwen3-moe", {"decoder_sparse_step": 2}, '"decoder_sparse_step" is 2'),
        ("deepseek3", {"n_shared_experts": None}, '"n_shared_experts" is null'),
        ("deepseek3", {"n_group": 3}, '"n_group" is 3'),
        ("deepseek3", {"num_hidden_layers": 27}, '"q_lora_rank" is 96'),
        ("deepseek2", GROUPS, '"topk_method" is "group_limited_greedy"'),
        ("mixtral", {"num_experts_per_tok": 13}, "num_experts_per_tok = 13"),
        # Positions.
        ("llama", {"partial_rotary_factor": 0.5}, '"partial_rotary_factor" is 0.5'),
        ("llama", {"rope_scaling": {"type": "spiral"}}, '"rope_scaling.type" is "spiral"'),
        ("qwen2", {"rope_scaling": LLAMA3}, '"rope_scaling.rope_type" is "llama3"'),
        ("qwen3", {"rope_parameters": LONG}, '"rope_parameters.rope_type" is "longrope"'),
        ("llama", {"rope_scaling": LONG | {"long_factor": [1]}}, "must have 8 values"),
        ("qwen2", {"rope_scaling": YARN | {"truncate": False}}, '"rope_scaling.truncate"'),
        ("deepseek3", BETA, '"rope_scaling.beta_fast" is 1'),
        ("deepseek3", {"rope_scaling": YARN}, "mscale_all_dim"),
        ("deepseek3", {"rope_interleave": False}, '"rope_interleave" is false'),
        ("gemma3", {"rope_scaling": YARN | {"attention_factor": 2}}, "attention factor of 2"),
        ("gemma3", {"rope_parameters": {SLIDING: YARN}}, "sliding_attention.rope_type"),
        ("olmo3", {"rope_parameters": {SLIDING: {"rope_theta": 9}}}, "attention.rope_theta"),
        # Values that are no sizes, and the stated limits.
        ("llama", {"hidden_size": "64"}, 'hidden_size = "64"'),
        ("llama", {"hidden_size": [64]}, '"hidden_size"'),
        ("llama", {"num_attention_heads": 0}, "num_attention_heads = 0"),
        ("llama", {"num_hidden_layers": 1.5}, "num_hidden_layers = 1.5"),
        ("llama", {"rms_norm_eps": float("nan")}, '"rms_norm_eps" must be finite'),
        ("llama", {"rope_theta": -1}, "rope_theta = -1"),
        ("gpt2", {"n_embd": None}, '"n_embd" is missing'),
        ("llama", {"num_hidden_layers": 10**12}, "limit of 512"),
        ("mixtral", {"num_local_experts": 1025}, "limit of 1024"),
        ("rope-llama3", {"head_dim": 2**30}, "limit of 65536"),
        # Tensors that disagree with the config.
        ("llama", {"intermediate_size": 128}, "[96, 64], but config.json makes it [128, 64] with"),
        ("llama", {"vocab_size": 300}, "vocab_size = 300"),
        ("llama", {"num_hidden_layers": 3}, '"model.layers.2.input_layernorm.weight" is missing'),
        ("llama", {"num_hidden_layers": 1}, '"model.layers.1.input_layernorm.weight" has no place'),
        ("glm4-moe", {"num_hidden_layers": 2}, '"model.layers.2.'),
        ("llama-tied", {"tie_word_embeddings": False}, '"lm_head.weight" is missing'),
        ("llama-biased", {"mlp_bias": False}, 'down_proj.bias" has no place'),
    ],
    ids=str,
)
def test_a_config(refuses, case, config, cause):
    refuses(cause, write_checkpoint("model", case, config=config))


@pytest.mark.parametrize("case", ["mixtral", "qwen3.5-multimodal", "gpt2"])
def test_every_kind_of_tensor_is_needed(quantmill, case):
    tensors = random_tensors(case)
    kinds = {name.translate(dict.fromkeys(b"0456789")): name for name in tensors}
    for name in kinds.values():
        if "visual" in name or ".1." in name or ".2." in name or name == "mtp.fc.weight":
            continue
        rest = {other: values for other, values in tensors.items() if other != name}
        folder = write_checkpoint("model", case, tensors=rest)
        assert f'"{name}" is missing' in quantmill("quantize", folder, "o", "F32", status=1).stderr


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("score.weight", np.ones((2, 64), np.float32), '"score.weight" has no place'),
        ("norm.weight", np.ones(64, np.float32), "is also there as"),
        ("model.norm.weight", np.ones(64, np.int32), '"model.norm.weight" is I32'),
    ],
)
def test_a_tensor(refuses, name, values, cause):
    refuses(cause, write_checkpoint("model", tensors=random_tensors() | {name: values}))


@pytest.mark.parametrize(
    ("modules", "cause"), [(["max_tokens"], '"max_tokens"'), (["cls_token", "Dense"], "is Dense")]
)
def test_a_module(refuses, modules, cause):
    folder = write_checkpoint("model", "bert")
    write_pooling(folder, *modules)
    refuses(cause, folder)


@pytest.mark.parametrize(
    ("case", "config", "field"),
    [("deepseek3", BETA, "beta_fast"), ("deepseek2", GROUPS, "topk_method")],
)
def test_force_passes_what_published_models_need(quantmill, libllama, case, config, field):
    folder = write_checkpoint("model", case, config=config)
    assert field in quantmill("quantize", "--force", folder, "out.gguf", "F32").stderr
    assert np.isfinite(libllama.logits("out.gguf", [2, 3])).all()


def test_force_passes_nothing_else(refused):
    folder = write_checkpoint("model", config={"hidden_act": "relu"})
    refused("hidden_act", "quantize", "--force", folder, "out.gguf", "F32")
