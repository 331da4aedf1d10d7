"""The config.json of each tiny checkpoint, and the shapes that data/families/ has for it."""

import functools
from pathlib import Path

RECORDS = Path(__file__).resolve().parents[2] / "data/families"
VOCABULARY = 288
SMALL = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "bos_token_id": 260,
    "eos_token_id": 261,
    "pad_token_id": 262,
}
SLIDING, FULL, LINEAR = "sliding_attention", "full_attention", "linear_attention"
ORIGINAL = "original_max_position_embeddings"


def model(name, model_type, base=SMALL, **fields):
    """Whatever is not given is left to the class's default, which the converter must know."""
    return {"architectures": [name], "model_type": model_type} | base | fields


def causal(name, model_type, **fields):
    return model(name + "ForCausalLM", model_type, **fields)


def multimodal(name, model_type, text, vision):
    text = {key: value for key, value in text.items() if key != "architectures"}
    return model(name, model_type, {}, text_config=text, vision_config=vision)


def without(config, *keys):
    return {key: value for key, value in config.items() if key not in keys}


def factors(count):
    return {
        "long_factor": [1 + 0.75 * i for i in range(count)],
        "short_factor": [1.5 + 0.125 * i for i in range(count)],
    }


LLAMA = causal("Llama", "llama")
YARN = {"rope_type": "yarn", "factor": 4.0, ORIGINAL: 128}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, ORIGINAL: 64}
LLAMA3 |= {"low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONG = {"rope_type": "longrope", **factors(8)}
MIXTRAL = causal("Mixtral", "mixtral", num_local_experts=12)
QWEN_EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
QWEN_SHARED = QWEN_EXPERTS | {"shared_expert_intermediate_size": 128}
HYBRID = {
    "num_hidden_layers": 4,
    "head_dim": 32,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 16,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 6,
}
MROPE = {"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 0.5}
MROPE |= {"mrope_section": [3, 3, 2], "mrope_interleaved": True}
QWEN35 = causal("Qwen3_5", "qwen3_5_text", **HYBRID, rope_parameters=MROPE)
GEMMA = {"head_dim": 32, "query_pre_attn_scalar": 32, "sliding_window": 8}
GEMMA3 = causal("Gemma3", "gemma3_text", **GEMMA, num_hidden_layers=6)
GEMMA4 = causal("Gemma4", "gemma4_text", head_dim=16, sliding_window=8, num_hidden_layers=4)
GEMMA4 |= {"layer_types": [SLIDING, FULL] * 2, "vocab_size_per_layer_input": VOCABULARY}
TOWER = {"hidden_size": 16, "intermediate_size": 16}
SIGLIP = TOWER | {"num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
ROUTED = {"n_routed_experts": 8, "num_experts_per_tok": 3, "moe_intermediate_size": 32}
ROUTED |= {"num_hidden_layers": 3, "first_k_dense_replace": 1}
LATENT = ROUTED | {"num_key_value_heads": 4, "kv_lora_rank": 32, "q_lora_rank": 96}
LATENT |= {"qk_rope_head_dim": 16, "qk_nope_head_dim": 32, "v_head_dim": 24}
DEEPSEEK3 = causal("DeepseekV3", "deepseek_v3", **LATENT, n_group=4, topk_group=2)
GRANITE = {"attention_multiplier": 0.4, "embedding_multiplier": 3.0}
GRANITE |= {"residual_multiplier": 0.6, "logits_scaling": 2.0}
PLAIN = without(SMALL, "num_key_value_heads")
GPT2 = {"vocab_size": VOCABULARY, "n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 256}
GPT2 |= {"n_ctx": 256, "bos_token_id": 260, "eos_token_id": 261}
ROBERTA = PLAIN | {"pad_token_id": 1, "type_vocab_size": 1, "max_position_embeddings": 514}

CONFIGS = {
    "llama": LLAMA,
    # Every row is whole blocks of every type.
    "llama-wide": LLAMA | {"hidden_size": 256, "intermediate_size": 512},
    "llama-tied": LLAMA | {"tie_word_embeddings": True, "head_dim": 32, "rms_norm_eps": 0.1},
    "llama-biased": LLAMA | {"attention_bias": True, "mlp_bias": True, "rope_theta": 500.0},
    "rope-linear": LLAMA | {"rope_scaling": {"type": "linear", "factor": 4.0}},
    "rope-dynamic": LLAMA | {"rope_scaling": {"type": "dynamic", "factor": 4.0}},
    "rope-llama3": LLAMA | {"rope_scaling": LLAMA3, "rope_theta": 500.0},
    "rope-llama3-new": LLAMA | {"rope_parameters": LLAMA3 | {"rope_theta": 2000.0}},
    "rope-yarn": LLAMA | {"rope_scaling": YARN},
    "rope-yarn-factor": LLAMA | {"rope_parameters": YARN | {"attention_factor": 1.5}},
    "rope-yarn-mscale": LLAMA | {"rope_scaling": YARN | {"mscale": 1.0, "mscale_all_dim": 2.0}},
    "rope-yarn-betas": LLAMA | {"rope_scaling": YARN | {"beta_fast": 2.0, "truncate": False}},
    "rope-long": LLAMA | {"rope_parameters": LONG | {ORIGINAL: 32, "factor": 16.0}},
    "rope-short": LLAMA | {"rope_scaling": LONG | {ORIGINAL: 256, "attention_factor": 1.3}},
    "mistral": causal("Mistral", "mistral", head_dim=32, sliding_window=256),
    "mixtral": MIXTRAL,
    "mixtral-fused": MIXTRAL,
    "smollm3": causal("SmolLM3", "smollm3", num_hidden_layers=5),
    "qwen2": causal("Qwen2", "qwen2", use_sliding_window=False, sliding_window=8),
    "qwen2-yarn": causal("Qwen2", "qwen2", rope_scaling=YARN, tie_word_embeddings=True),
    "qwen2-moe": causal("Qwen2Moe", "qwen2_moe", **QWEN_SHARED, tie_word_embeddings=True),
    "qwen3": causal("Qwen3", "qwen3"),
    "qwen3-embedding": model("Qwen3Model", "qwen3", head_dim=32),
    "qwen3-moe": causal("Qwen3Moe", "qwen3_moe", **QWEN_EXPERTS, norm_topk_prob=True),
    "qwen3-next": causal("Qwen3Next", "qwen3_next", **HYBRID, **QWEN_SHARED),
    "qwen3.5": QWEN35
    | {"layer_types": [LINEAR, FULL] * 2, "rope_parameters": MROPE | {"mrope_section": [4, 2, 2]}},
    "qwen3.5-multimodal": multimodal(
        "Qwen3_5ForConditionalGeneration",
        "qwen3_5",
        QWEN35 | {"mtp_num_hidden_layers": 1},
        TOWER | {"depth": 1, "num_heads": 2, "out_hidden_size": 64, "num_position_embeddings": 4},
    ),
    "qwen3.5-moe": causal("Qwen3_5Moe", "qwen3_5_moe_text", **HYBRID, **QWEN_SHARED),
    "gemma2": causal(
        "Gemma2", "gemma2", **GEMMA, attn_logit_softcapping=2.0, final_logit_softcapping=3.0
    ),
    "gemma3": GEMMA3 | {"sliding_window_pattern": 3, "rope_local_base_freq": 100.0},
    "gemma3-new": GEMMA3
    | {"rope_parameters": {FULL: YARN | {"rope_theta": 300.0}, SLIDING: {"rope_theta": 50.0}}},
    "gemma3-multimodal": multimodal(
        "Gemma3ForConditionalGeneration",
        "gemma3",
        GEMMA3 | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        SIGLIP,
    ),
    "gemma4": GEMMA4
    | {"global_head_dim": 32, "hidden_size_per_layer_input": 32, "num_kv_shared_layers": 2}
    | {"use_double_wide_mlp": True, "final_logit_softcapping": 3.0},
    "gemma4-moe": GEMMA4
    | {"global_head_dim": 32, "hidden_size_per_layer_input": 0, "attention_k_eq_v": True}
    | {"num_global_key_value_heads": 1, "enable_moe_block": True, "num_experts": 6}
    | {"top_k_experts": 2, "moe_intermediate_size": 32},
    "gemma4-new": GEMMA4
    | {"hidden_size_per_layer_input": 32}
    | {"per_layer_config": {i: {"head_dim": 32, "num_key_value_heads": 1} for i in "13"}},
    "phi3": causal("Phi3", "phi3", rope_scaling={"type": "su", **factors(8)}, **{ORIGINAL: 32}),
    "phi4": causal("Phi3", "phi3", tie_word_embeddings=True, partial_rotary_factor=0.75)
    | {ORIGINAL: 256, "rope_scaling": {"type": "longrope", **factors(6)}},
    "deepseek2": causal("DeepseekV2", "deepseek_v2", **LATENT | {"q_lora_rank": None})
    | {"rope_scaling": YARN | {"mscale": 0.707, "mscale_all_dim": 0.707}},
    "deepseek3": DEEPSEEK3 | {"rope_scaling": YARN | {"mscale": 1.0, "mscale_all_dim": 1.0}},
    "kimi-k2": DEEPSEEK3 | {"n_group": 1, "topk_group": 1, "rope_theta": 50000.0},
    "glm4-moe": causal("Glm4Moe", "glm4_moe", **ROUTED, head_dim=32, attention_bias=True)
    | {"use_qk_norm": True, "routed_scaling_factor": 2.5, "num_nextn_predict_layers": 1},
    "gpt-oss": causal("GptOss", "gpt_oss", num_local_experts=6, sliding_window=8),
    "granite": causal("Granite", "granite", **GRANITE),
    "granite-moe": causal("GraniteMoe", "granitemoe", **GRANITE, tie_word_embeddings=True),
    "olmo2": causal("Olmo2", "olmo2", tie_word_embeddings=True),
    "olmo3": causal("Olmo3", "olmo3", num_hidden_layers=4, sliding_window=8)
    | {"rope_scaling": YARN | {"attention_factor": 1.4}},
    "gpt2": model("GPT2LMHeadModel", "gpt2", GPT2),
    "gpt-neox": causal("GPTNeoX", "gpt_neox", base=PLAIN, rotary_pct=0.5, rotary_emb_base=100),
    "gpt-neox-serial": causal("GPTNeoX", "gpt_neox", base=PLAIN, use_parallel_residual=False),
    "bert": model("BertModel", "bert", PLAIN),
    "bert-masked": model("BertForMaskedLM", "bert", PLAIN),
    "roberta": model("RobertaModel", "roberta", ROBERTA),
    "xlm-roberta": model("XLMRobertaForMaskedLM", "xlm-roberta", ROBERTA),
}

PUBLISHED = {
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
}

# These give embeddings and no logits. The value is the mode of their pooling module, if any.
EMBEDDERS = {
    "qwen3-embedding": "lasttoken",
    "bert": "mean_tokens",
    "bert-masked": None,
    "roberta": "cls_token",
    "xlm-roberta": None,
    "minilm": "mean_tokens",
}


@functools.cache
def recorded_shapes():
    """By case and tensor name. A line of the file has `#` for the numbers that it lists."""
    cases = {}
    for line in (RECORDS / "shapes.txt").read_text().splitlines():
        if not line.startswith(" "):
            shapes = {}
            cases |= dict.fromkeys(line.split(), shapes)
            continue
        name, shape, *numbers = line.split()
        names = [name]
        for choices in numbers:
            names = [n.replace("#", i, 1) for n in names for i in choices.split(",")]
        shapes |= dict.fromkeys(names, tuple(map(int, shape.split("x"))))
    return cases
