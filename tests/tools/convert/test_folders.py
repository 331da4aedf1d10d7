"""Folders as people have them."""

import json
import shutil
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from checkpoints import TOKENS, random_tensors, write_checkpoint, write_json
from family_configs import CONFIGS, recorded_shapes, without
from safetensors.numpy import save_file


class Converted:
    def __init__(self, path, warnings):
        reader = gguf.GGUFReader(path)
        self.warnings = warnings
        self.types = {t.name: t.tensor_type.name for t in reader.tensors}
        self.tensors = {t.name: t.data.tobytes() for t in reader.tensors}
        prefix = reader.fields["general.architecture"].contents() + "."
        fields = [field for field in reader.fields.values() if field.name.startswith(prefix)]
        self.keys = {field.name.removeprefix(prefix): field.contents() for field in fields}

    def __eq__(self, other):
        return (self.keys, self.tensors) == (other.keys, other.tensors)


@pytest.fixture
def convert(quantmill):
    def run(source, preset="F32"):
        Path("out.gguf").unlink(missing_ok=True)
        warnings = quantmill("quantize", source, "out.gguf", preset).stderr
        return Converted("out.gguf", warnings)

    return run


def renamed(case, old, new):
    return {name.replace(old, new, 1): values for name, values in random_tensors(case).items()}


def test_any_file_of_the_model_stands_for_it(convert):
    clean = convert(write_checkpoint("clean"))
    folder = write_checkpoint("shards", shards=3)
    save_file(
        {"tok_embeddings.weight": np.ones(4, np.float32)}, folder / "consolidated.safetensors"
    )
    (folder / "pytorch_model.bin").write_text("an older copy")
    for name in ("config.json", "model.safetensors.index.json", "model-00002-of-00003.safetensors"):
        assert convert(folder / name) == clean
    assert convert("shards/") == clean


def test_another_file_is_not_mistaken_for_the_model(refused):
    folder = write_checkpoint("model")
    for name, cause in [("model.old", "no part of the"), ("consolidated", "give its folder")]:
        shutil.copy(folder / "model.safetensors", folder / f"{name}.safetensors")
        refused(cause, "quantize", folder / f"{name}.safetensors", "out.gguf", "F32")


def test_the_hubs_cache(convert, refused):
    clean = write_checkpoint("blobs")
    expected = convert(clean)
    cache = Path("models--org--name")
    for revision in ("abc", "old"):
        (cache / "snapshots" / revision).mkdir(parents=True)
    for file in clean.rename(cache / "blobs").iterdir():
        (cache / "snapshots/abc" / file.name).symlink_to(f"../../blobs/{file.name}")
    refused("refs/main", "quantize", cache, "new.gguf", "F32")
    (cache / "refs").mkdir()
    (cache / "refs/main").write_text("abc")
    assert convert(cache) == convert(cache / "snapshots/abc") == expected


@pytest.mark.parametrize(
    "name", ["Org/Name-1.5B", "https://huggingface.co/Org/Name-1.5B/tree/main"]
)
def test_a_name_on_the_hub_says_how_to_download(refused, name):
    refused('"hf download Org/Name-1.5B"', "quantize", name, "out.gguf", "F32")


@pytest.mark.parametrize("path", ["models/typo", "absent/model.gguf", "../typo", "a/b/c"])
def test_a_mistyped_path_is_no_name_on_the_hub(quantmill, path):
    Path("models").mkdir()
    assert "download" not in quantmill("quantize", path, "out.gguf", "F32", status=1).stderr


def test_pickled_weights_say_how_to_save_them(refused):
    folder = write_checkpoint("model")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    refused("save_pretrained", "quantize", folder, "out.gguf", "F32")


def test_no_file_of_the_folder_is_overwritten(refused):
    folder = write_checkpoint("model", "bert")
    for name in ("config.json", "model.safetensors", "tokenizer.json", "1_Pooling/config.json"):
        refused("input", "quantize", "--force", folder, folder / name, "F32")


def test_an_architecture_keeps_the_folders_own_names(plan):
    found = plan("--arch", "encoder", write_checkpoint("model"), "out.gguf", "Q8_0")
    assert found["types"].keys() == recorded_shapes()["llama"].keys()


def test_a_config_as_windows_and_python_write_it(convert):
    clean = convert(write_checkpoint("model"))
    config = CONFIGS["llama"] | {"limit": [0, float("inf")], "loss": float("nan")}
    config |= {"rope_scaling": None, "head_dim": None, "hidden_size": 64.0, "Layers": 9}
    text = json.dumps(without(config, "architectures", "vocab_size"), indent=2)
    Path("model/config.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert convert("model") == clean


@pytest.mark.parametrize(
    ("case", "old", "new", "extra"),
    [
        ("llama", "model.", "", "layers.0.self_attn.rotary_emb.inv_freq"),
        ("gpt2", "transformer.", "", "h.1.attn.bias"),
        ("gpt-neox", "", "", "gpt_neox.layers.0.attention.masked_bias"),
        ("gpt-neox", "embed_out", "lm_head", "gpt_neox.layers.1.attention.bias"),
        ("olmo2", "model.embed_tokens", "lm_head", "model.rotary_emb.inv_freq"),
        ("gpt2", "transformer.wte", "lm_head", "transformer.h.0.attn.masked_bias"),
        ("bert-masked", "LayerNorm.weight", "LayerNorm.gamma", "bert.embeddings.position_ids"),
        ("bert-masked", "LayerNorm.bias", "LayerNorm.beta", "bert.pooler.dense.bias"),
        ("gemma3-multimodal", "language_model.model.", "model.language_model.", "vision_tower.x"),
    ],
)
def test_other_spellings_and_buffers(convert, case, old, new, extra):
    tensors = renamed(case, old, new) | {extra: np.ones(8, np.uint8)}
    odd = convert(write_checkpoint("odd", case, tensors=tensors))
    assert odd == convert(write_checkpoint("clean", case))


def test_gemma_2_may_repeat_its_embedding_but_not_change_it(convert, refused):
    tensors = random_tensors("gemma2")
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].copy()
    twice = convert(write_checkpoint("twice", "gemma2", tensors=tensors))
    assert twice == convert(write_checkpoint("clean", "gemma2"))
    tensors["lm_head.weight"][-1, -1] += 1
    folder = write_checkpoint("apart", "gemma2", tensors=tensors)
    refused("lm_head that differs", "quantize", folder, "new.gguf", "F32")


def test_granites_experts_as_transformers_holds_them(convert):
    names = {"input_linear.weight": "experts.gate_up_proj", "router.layer.": "router."}
    names |= {"output_linear.weight": "experts.down_proj"}
    tensors = random_tensors("granite-moe")
    for old, new in names.items():
        tensors = {name.replace(old, new): values for name, values in tensors.items()}
    odd = convert(write_checkpoint("odd", "granite-moe", tensors=tensors))
    assert odd == convert(write_checkpoint("clean", "granite-moe"))


def test_gemma_4_with_a_tensor_for_each_expert(convert, libllama):
    convert(write_checkpoint("clean", "gemma4-moe"))
    expected = libllama.logits("out.gguf", TOKENS)
    tensors = random_tensors("gemma4-moe")
    for layer in range(4):
        prefix = f"model.layers.{layer}.experts."
        gate, up = np.split(tensors.pop(prefix + "gate_up_proj"), 2, axis=1)
        for kind, stack in {
            "gate": gate,
            "up": up,
            "down": tensors.pop(prefix + "down_proj"),
        }.items():
            tensors |= {f"{prefix}{i}.{kind}_proj.weight": one for i, one in enumerate(stack)}
    convert(write_checkpoint("apart", "gemma4-moe", tensors=tensors))
    np.testing.assert_allclose(libllama.logits("out.gguf", TOKENS), expected, atol=0.02)


def test_a_multimodal_folder_says_what_it_left_out(convert):
    found = convert(write_checkpoint("gemma", "gemma3-multimodal"))
    count = sum("language_model" not in name for name in recorded_shapes()["gemma3-multimodal"])
    assert f"{count} tensors are left out, of multi_modal_projector, vision_tower" in found.warnings

    tensors = {f"language_model.{name}": values for name, values in random_tensors().items()}
    folder = write_checkpoint("llava", tensors=tensors | {"image_newline": np.ones(4, np.float32)})
    config = {"architectures": ["LlavaNextForConditionalGeneration"], "vocab_size": 7}
    write_json(folder / "config.json", config | {"text_config": CONFIGS["llama"]})
    assert convert(folder) == convert(write_checkpoint("llama"))


@pytest.mark.parametrize(
    ("case", "prefix", "layers"),
    [("glm4-moe", "model.layers.3.", 3), ("qwen3.5-multimodal", "mtp.", 4)],
)
def test_prediction_layers_go_by_the_tensors(convert, libllama, case, prefix, layers):
    kept = convert(write_checkpoint("whole", case))
    assert (kept.keys["block_count"], kept.keys["nextn_predict_layers"]) == (layers + 1, 1)
    expected = libllama.logits("out.gguf", TOKENS)
    tensors = {n: values for n, values in random_tensors(case).items() if not n.startswith(prefix)}
    assert convert(write_checkpoint("tuned", case, tensors=tensors)).keys["block_count"] == layers
    np.testing.assert_allclose(libllama.logits("out.gguf", TOKENS), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("case", "names"),
    [
        ("deepseek3", ["model.layers.3.eh_proj.weight", "model.layers.3.mlp.gate.weight"]),
        ("qwen3-next", ["mtp.fc.weight", "mtp.layers.0.mlp.gate.weight"]),
    ],
)
def test_prediction_layers_that_are_left_out(convert, case, names):
    tensors = random_tensors(case) | dict.fromkeys(names, np.ones((8, 64), np.float32))
    found = convert(write_checkpoint("whole", case, tensors=tensors))
    assert "2 tensors for multi-token prediction are left out" in found.warnings
    assert found == convert(write_checkpoint("clean", case))


@pytest.mark.parametrize(
    ("case", "config", "context"),
    [
        ("mistral", {"sliding_window": 4096}, 4096),
        ("mistral", {"sliding_window": None}, 32768),
        ("phi3", {"sliding_window": 2047}, 2047),
        ("phi3", {"sliding_window": 262144}, 32768),
        ("qwen2", {"sliding_window": 4096, "max_window_layers": 1}, 32768),
        ("qwen2", {"sliding_window": 4096, "use_sliding_window": True}, 32768),
        ("qwen2", {"sliding_window": 999, "use_sliding_window": True, "max_window_layers": 1}, 999),
    ],
)
def test_a_window_that_is_not_applied_ends_the_context(convert, case, config, context):
    config = config | {"max_position_embeddings": 32768}
    found = convert(write_checkpoint("model", case, config=config))
    assert found.keys["context_length"] == context
    assert ("lowered from 32768" in found.warnings) == (context < 32768)


@pytest.mark.parametrize(("case", "layers"), [("gemma2", 46), ("gemma3", 62)])
def test_gemmas_of_27b_scale_attention_by_their_width(convert, case, layers):
    tensors = {n: t for n, t in random_tensors(case).items() if "layers" not in n}
    first = {n: t for n, t in random_tensors(case).items() if ".0." in n}
    tensors |= {n.replace(".0.", f".{i}."): t for n, t in first.items() for i in range(layers)}
    config = {"num_hidden_layers": layers, "query_pre_attn_scalar": 64 // 4}
    folder = write_checkpoint("model", case, config=config, tensors=tensors)
    assert convert(folder).keys["block_count"] == layers


@pytest.mark.parametrize("case", ["qwen3-next", "gpt-oss", "bert", "gemma4-moe"])
def test_16_bits_lose_nothing_and_keep_f32_where_it_is_needed(convert, libllama, case):
    exact = convert(write_checkpoint("f32", case))
    tensors = {name: t.astype(ml_dtypes.bfloat16) for name, t in random_tensors(case).items()}
    folder = write_checkpoint("bf16", case, tensors=tensors)
    assert convert(folder) == exact
    for preset in ("BF16", "Q8_0"):
        for name, kind in convert(folder, preset).types.items():
            small = ("norm", "bias", "scale", "sinks", "ssm_a", "conv1d", "gate_inp", "rope_")
            needs_f32 = any(word in name for word in (*small, "position_embd", "token_types"))
            assert (kind == "F32") == needs_f32, name
        run = libllama.embeddings if case == "bert" else libllama.logits
        assert np.isfinite(run("out.gguf", TOKENS)).all()
