"""Diffusion models, against what ComfyUI-GGUF and stable-diffusion.cpp spare and decode."""

import re
import shlex
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from model_files import tensors_of, types_of, values_of, weights, write_model
from safetensors.numpy import save_file

BF16 = ml_dtypes.bfloat16
PAGE = Path(__file__).parents[3] / "docs/diffusion.md"

# The layers that are spared, and some that look like them but are quantized.
FAMILIES = {
    "flux": (
        "img_in txt_in time_in.in_layer vector_in.out_layer guidance_in.in_layer final_layer.linear"
        " final_layer.adaLN_modulation.1 distilled_guidance_layer.layers.0.in_layer",
        "double_blocks.0.img_attn.qkv double_blocks.0.img_mod.lin single_blocks.0.linear2",
    ),
    "sd1": (
        "time_embed.0 time_embedding.linear_1 class_embedding.linear_1",
        "input_blocks.1.0.emb_layers.1 down_blocks.0.resnets.0.time_emb_proj",
    ),
    "sdxl": (
        "label_emb.0.0 add_embedding.linear_2",
        "input_blocks.4.1.proj_in input_blocks.4.1.proj_out middle_block.1.proj_out",
    ),
    "sd3": (
        "context_embedder t_embedder.mlp.0 y_embedder.mlp.2 final_layer.linear",
        "joint_blocks.0.x_block.attn.qkv joint_blocks.0.x_block.adaLN_modulation.1",
    ),
    "aura": (
        "t_embedder.mlp.0 init_x_linear modF.1 cond_seq_linear final_linear",
        "double_layers.3.modX.1 single_layers.0.attn.w1q",
    ),
    "hidream": (
        "p_embedder.pooled_embedder.linear_1 x_embedder.proj caption_projection.0.linear"
        " double_stream_blocks.0.block.ff_i.gate",
        "double_stream_blocks.0.block.ff_i.shared_experts.w3",
    ),
    "cosmos": (
        "t_embedder.1.linear_1 x_embedder.proj.1 final_layer.adaln_modulation.1",
        "blocks.0.mlp.layer1 blocks.0.adaln_modulation_cross_attn.1",
    ),
    "ltxv": (
        "adaln_single.linear caption_projection.linear_2 patchify_proj proj_out",
        "transformer_blocks.0.attn1.to_q",
    ),
    "hyvid": (
        "txt_in.individual_token_refiner.blocks.1.self_attn_qkv time_in.mlp.0 cond_type_embedding",
        "double_blocks.0.img_attn_proj",
    ),
    "wan": (
        "text_embedding.2 time_embedding.0 time_projection.1 img_emb.proj.1 head.head"
        " condition_embedder.time_proj",
        "blocks.0.self_attn.q blocks.0.ffn.2",
    ),
    "lumina2": (
        "cap_embedder.1 context_refiner.0.attention.qkv noise_refiner.0.feed_forward.w1"
        " all_x_embedder.2-1 all_final_layer.2-1.linear",
        "layers.0.attention.qkv",
    ),
    "qwen_image": (
        "img_in txt_in time_text_embed.timestep_embedder.linear_1 norm_out.linear proj_out",
        "transformer_blocks.0.img_mod.1 transformer_blocks.0.attn.to_out.0",
    ),
    "unlisted": (
        "img_in head.head t_embedder1.mlp.0 final_layer2.linear",
        "single_transformer_blocks.0.proj_out blocks.0.head.proj",
    ),
}


def save(tensors, path="m.safetensors"):
    save_file(tensors, path)
    return path


def matrices(layers, prefix="", dtype=BF16):
    return {f"{prefix}{n}.weight": weights(n, 8, 256, dtype=dtype) for n in layers.split()}


@pytest.mark.parametrize("prefix", ["", "model.diffusion_model."])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_keeps_what_its_runners_spare(plan, family, prefix):
    kept, quantized = (matrices(layers, prefix) for layers in FAMILIES[family])
    types = plan("--arch", family, save(kept | quantized), "out.gguf", "Q4_K_M")["types"]
    assert types == dict.fromkeys(kept, "F32") | dict.fromkeys(quantized, "Q4_K")


def test_the_parts_of_a_whole_checkpoint(plan):
    clip, t5 = "text_encoders.clip_l.transformer.", "text_encoders.t5xxl.transformer."
    kept = matrices("token_embedding position_embedding", clip + "text_model.embeddings.")
    kept |= matrices("text_projection", clip) | matrices("decoder.mid_block.to_q", "vae.")
    kept |= matrices("encoder.block.0.layer.0.SelfAttention.relative_attention_bias", t5)
    kept["conditioner.embedders.1.model.resblocks.0.attn.in_proj_weight"] = weights("in", 8, 256)
    quantized = matrices("text_model.encoder.layers.0.mlp.fc1", clip) | matrices("shared", t5)
    quantized |= matrices("model.resblocks.0.mlp.c_fc", "conditioner.embedders.1.")
    quantized |= matrices("double_blocks.0.img_attn.qkv", "model.diffusion_model.")
    types = plan("--arch", "flux", save(kept | quantized), "out.gguf", "Q8_0")["types"]
    assert {name for name, kind in types.items() if kind == "Q8_0"} == set(quantized)


@pytest.fixture
def parameters():
    shapes = {
        "x_pad_token": (1, 256),
        "connector.learnable_registers": (16, 256),
        "blocks.0.modulation": (1, 6, 256),
        "blocks.0.norm.weight": (256,),
        "blocks.0.conv.weight": (4, 4, 256),
        "patch_embedding.weight": (8, 4, 1, 2, 2),
        "cond_type_embedding.weight": (3, 2048),
    }
    return {name: weights(name, *shape, dtype=BF16) for name, shape in shapes.items()}


@pytest.mark.parametrize(
    ("preset", "kept_type"), [("Q8_0", "F32"), ("BF16", "F32"), ("F32", "F32"), ("F16", "F16")]
)
def test_no_kept_tensor_is_bf16(quantmill, parameters, preset, kept_type):
    matrix = matrices("blocks.0.attn.q")
    quantmill("quantize", "--arch", "wan", save(parameters | matrix), "out.gguf", preset)
    expected = dict.fromkeys(parameters, kept_type) | dict.fromkeys(matrix, preset)
    assert types_of("out.gguf") == expected
    written = tensors_of("out.gguf")
    for name, values in parameters.items():
        wanted = values.astype("f4").astype({"F32": "f4", "F16": "f2"}[kept_type])
        np.testing.assert_array_equal(written[name].data, wanted, strict=True)


def test_a_large_kept_matrix_does_not_double(quantmill):
    name = "noise_refiner.0.feed_forward.w1.weight"
    values = np.tile(weights(name, 1, 2048, dtype=BF16), (2049, 1))
    source = save({name: values} | matrices("layers.0.attention.qkv"))
    quantmill("quantize", "--arch", "lumina2", source, "out.gguf", "Q8_0")
    assert types_of("out.gguf")[name] == "F16"
    assert np.abs(values_of(tensors_of("out.gguf")[name]) - values.astype("f4")).max() <= 2.0**-25


@pytest.mark.parametrize(("arch", "prefix"), [("flux", ""), ("other", "model.diffusion_model.")])
def test_a_gguf_source_is_treated_alike(plan, arch, prefix):
    kept, quantized = (matrices(layers, prefix, np.float16) for layers in FAMILIES["flux"])
    types = plan(write_model("m.gguf", kept | quantized, arch=arch), "out.gguf", "Q4_0")["types"]
    assert types == dict.fromkeys(kept, "F16") | dict.fromkeys(quantized, "Q4_0")


def test_a_rule_reaches_a_kept_matrix(plan):
    source = save(matrices("img_in txt_in blocks.0.q"))
    types = plan("--arch", "flux", "--tensor-type", "txt_in=Q8_0", source, "o.gguf", "Q4_0")[
        "types"
    ]
    assert types == {"img_in.weight": "F32", "txt_in.weight": "Q8_0", "blocks.0.q.weight": "Q4_0"}


@pytest.mark.parametrize("bits", [2.9, 3.4, 4.4])
def test_a_size_target_picks_types_that_decode_quickly(plan, bits):
    names = [f"blocks.{i}.q.weight" for i in range(8)]
    source = save({n: weights(n, 64, 256, deviation=0.01 * 2**i) for i, n in enumerate(names)})
    types = plan("--arch", "wan", "--target-bpw", bits, source, "out.gguf")["types"]
    assert all(re.fullmatch(r"Q[2-6]_K|Q[45]_[01]|Q8_0|IQ4_(NL|XS)|F16", t) for t in types.values())


@pytest.mark.parametrize(
    ("arch", "layer", "warning"),
    [
        ("sd3", "transformer_blocks.0.attn.add_q_proj", "names of Diffusers"),
        ("chroma", "double_blocks.0.img_attn.qkv", "knows this family as flux"),
    ],
)
def test_what_comfyui_would_refuse_is_said(quantmill, arch, layer, warning):
    result = quantmill("quantize", "--arch", arch, save(matrices(layer)), "out.gguf", "Q8_0")
    assert warning in result.stderr


def test_the_examples_of_the_page_run_without_a_warning(quantmill):
    for family, path in (("flux", "flux1-dev"), ("sd3", "sd3.5_large")):
        save(matrices(" ".join(FAMILIES[family])), f"{path}.safetensors")
    commands = re.findall(r"^quantmill (\w+ .*\.gguf.*)", PAGE.read_text(), re.MULTILINE)
    assert len(commands) == 3
    for command in commands:
        assert "warning" not in quantmill(*shlex.split(command)).stderr
