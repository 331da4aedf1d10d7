"""LoRA adapters for the tiny models of checkpoints.py, as recorded in data/weights/."""

import json
import zlib
from pathlib import Path

import numpy as np
from checkpoints import write_json
from safetensors import safe_open
from safetensors.numpy import save_file

RECORD = Path(__file__).resolve().parents[2] / "data/weights/adapters.safetensors"
TIED = {"tie_word_embeddings": True}
EXPERTS = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]


def lora(*modules, **settings):
    return {"r": 4, "lora_alpha": 6, "target_modules": list(modules)} | settings


# The model's case and changes to its config, and then the arguments of PEFT's LoraConfig.
CASES = {
    "plain": ("llama", {}, lora("q_proj", "k_proj", "v_proj", "down_proj", "lm_head")),
    "patterns": (
        "llama",
        {},
        lora(
            "q_proj",
            "up_proj",
            use_rslora=True,
            rank_pattern={"layers.1.mlp.up_proj": 3, "up_proj": 5},
            alpha_pattern={r"^model\.layers\.0\..*_proj": 1.5, "q_proj": 9},
        ),
    ),
    "dora": ("llama", {}, lora("k_proj", "o_proj", "embed_tokens", use_dora=True)),
    "saved": ("llama", {}, lora("embed_tokens", modules_to_save=["lm_head", "input_layernorm"])),
    "biases": ("qwen2", {}, lora("q_proj", "v_proj", bias="lora_only", lora_bias=True)),
    "tied": ("llama-tied", TIED, lora("lm_head")),
    "tied-kept": ("llama-tied", TIED, lora("embed_tokens", ensure_weight_tying=True)),
    "untied": ("llama-tied", TIED, lora("v_proj", modules_to_save=["lm_head"])),
    "conv1d": ("gpt2", {}, lora("c_attn", "c_proj", fan_in_fan_out=True, use_dora=True)),
    "experts": ("qwen3-moe", {}, lora(target_parameters=[*EXPERTS, "mlp.gate.weight"])),
    "mixtral": ("mixtral", {}, lora(target_parameters=EXPERTS[:1])),
    "granite": ("granite-moe", {}, lora(target_parameters=["gate_up_proj", "down_proj"])),
    "gpt-oss": ("gpt-oss", {}, lora("q_proj", target_parameters=EXPERTS)),
    "neox": ("gpt-neox", {}, lora("query_key_value")),
    "multimodal": ("gemma3-multimodal", {}, lora("q_proj")),
}


def random_adapter_tensor(name, shapes, config):
    """Where PEFT keeps a tie, the output's tensors are those of the embedding."""
    if config.get("ensure_weight_tying") and "lm_head" in name:
        twins = {"lora_A.weight": "lora_embedding_B", "lora_B.weight": "lora_embedding_A"}
        own = name.partition("lm_head.")[2]
        twin = next(n for n in shapes if n.endswith(f"embed_tokens.{twins.get(own, own)}"))
        values = random_adapter_tensor(twin, shapes, config)
        return np.ascontiguousarray(values.T) if own in twins else values
    values = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(shapes[name]) / 8
    return (values + ("magnitude" in name or "norm" in name)).astype(np.float32)


def merged_sample(weight):
    """Eight sums of all values, each with other signs."""
    signs = np.random.RandomState(1).choice([-1.0, 1.0], (8, weight.size))
    return (signs @ weight.ravel() / np.sqrt(weight.size)).astype(np.float32)


def recorded(case):
    """The adapter's config and tensors, and the sample of each weight that PEFT changes."""
    with safe_open(RECORD, "numpy") as record:
        adapter = json.loads(record.metadata()[case])
        keys = [key for key in record.keys() if key.startswith(f"{case}/")]  # noqa: SIM118
        samples = {key.partition("/")[2]: record.get_tensor(key) for key in keys}
    config, shapes = adapter["config"], adapter["shapes"]
    return config, {n: random_adapter_tensor(n, shapes, config) for n in shapes}, samples


def write_adapter(folder, case="plain", *, config=None, tensors=None):
    """`config` adds to the case's adapter_config.json, and `tensors` replaces its tensors."""
    own_config, own_tensors, _ = recorded(case)
    write_json(Path(folder) / "adapter_config.json", own_config | (config or {}))
    save_file(own_tensors if tensors is None else tensors, f"{folder}/adapter_model.safetensors")
    return Path(folder)
