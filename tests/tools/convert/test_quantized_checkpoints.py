"""Quantized folders from end to end. quantized_layers_test.cpp checks each packing."""

import ml_dtypes
import numpy as np
import pytest
from adapters import write_adapter
from checkpoints import TOKENS, random_tensors, write_checkpoint, write_json
from model_files import relative_error, tensors_of, types_of, values_of

E2M1 = np.float32([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
FP8 = ml_dtypes.float8_e4m3fn
GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 32}
AWQ = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "GEMM"}
BLOCKS = {"quant_method": "fp8", "weight_block_size": [24, 48]}
NVFP4 = {"quant_method": "modelopt", "quant_algo": "NVFP4"}
PROJECTIONS = ("proj.weight", "w1.weight", "w2.weight", "w3.weight", "qkv.weight", "_z.weight")


def nibbles(codes, dtype=np.int32):
    return np.ascontiguousarray(codes[..., ::2] | codes[..., 1::2] << 4, np.uint8).view(dtype)


# Each makes a random layer of a shape, and returns its tensors and what they stand for.


def gptq(random, rows, columns):
    codes = random.randint(16, size=(rows, columns))
    scales = random.uniform(0.01, 0.04, (columns // 32, rows)).astype(np.float16)
    tensors = {"qweight": nibbles(codes).T, "qzeros": nibbles(np.full(scales.shape, 7))}
    tensors |= {"scales": scales, "g_idx": np.arange(columns, dtype=np.int32) // 32}
    return tensors, (codes - 8) * scales.T.repeat(32, 1)


def awq(random, rows, columns):
    codes, zeros = (random.randint(16, size=(n, rows)) for n in (columns, columns // 32))
    scales = random.uniform(0.01, 0.04, zeros.shape).astype(np.float16)
    order = np.arange(rows).reshape(-1, 4, 2).transpose(0, 2, 1).ravel()
    tensors = {"qweight": nibbles(codes[:, order]), "qzeros": nibbles(zeros[:, order])}
    return tensors | {"scales": scales}, ((codes - zeros.repeat(32, 0)) * scales.repeat(32, 0)).T


def fp8_blocks(random, rows, columns):
    codes = random.standard_normal((rows, columns)).astype(FP8)
    scales = random.uniform(0.05, 0.2, (-(-rows // 24), -(-columns // 48))).astype(np.float32)
    values = codes.astype(np.float32) * scales.repeat(24, 0).repeat(48, 1)[:rows, :columns]
    return {"weight": codes, "weight_scale_inv": scales}, values


def fp8_whole(random, rows, columns):
    codes = random.standard_normal((rows, columns)).astype(FP8)
    scale = np.float32([random.uniform(0.05, 0.2)])
    tensors = {"weight": codes, "weight_scale": scale, "input_scale": scale}
    return tensors, codes.astype(np.float32) * scale


def nvfp4(random, rows, columns):
    codes = random.randint(16, size=(rows, columns))
    scales = random.uniform(1, 2, (rows, columns // 16)).astype(FP8)
    factor = np.float32([random.uniform(0.01, 0.03)])
    tensors = {"weight": nibbles(codes, np.uint8), "weight_scale": scales, "weight_scale_2": factor}
    return tensors, E2M1[codes] * scales.astype(np.float32).repeat(16, 1) * factor


def write_twins(case, make, scheme, more=None):
    """The folders "packed" and "plain", which hold the same model."""
    random = np.random.RandomState(1)
    plain = random_tensors(case)
    packed = dict(plain) | (more or {})
    for name in [n for n in plain if n.endswith(PROJECTIONS) and "router" not in n]:
        parts, values = make(random, *packed.pop(name).shape)
        packed |= {name.removesuffix("weight") + part: t for part, t in parts.items()}
        plain[name] = values.astype(np.float32)
    write_checkpoint(
        "packed", case, config={"quantization_config": scheme}, tensors=packed, shards=3
    )
    write_checkpoint("plain", case, tensors=plain)


def values_in(path):
    return {name: values_of(tensor) for name, tensor in tensors_of(path).items()}


@pytest.fixture
def expect_same(quantmill):
    """The preset gives the layers of "packed" the exact values of "plain"."""

    def check(preset, *options, atol=0):
        quantmill("quantize", "plain", "plain.gguf", "F32", "--force", *options)
        quantmill("quantize", "packed", "packed.gguf", preset, "--force", *options)
        found, expected = values_in("packed.gguf"), values_in("plain.gguf")
        assert found.keys() == expected.keys()
        for name in [n for n in expected if n.startswith("blk.")]:
            np.testing.assert_allclose(found[name], expected[name], 0, atol, err_msg=name)
        return types_of("packed.gguf")

    return check


@pytest.mark.parametrize("case", ["llama", "qwen3-moe"])
@pytest.mark.parametrize(
    ("make", "scheme"),
    [(gptq, GPTQ), (awq, AWQ), (fp8_blocks, BLOCKS), (fp8_whole, BLOCKS), (nvfp4, NVFP4)],
)
def test_it_converts_as_its_values_do(expect_same, case, make, scheme):
    write_twins(case, make, scheme)
    expect_same("F32")


@pytest.mark.parametrize("case", ["llama", "mixtral"])
@pytest.mark.parametrize(
    ("make", "scheme", "preset", "expected"),
    [
        (gptq, GPTQ, "Q4_0", "Q4_0"),
        (gptq, GPTQ, "COPY", "Q4_0"),
        (gptq, GPTQ, "Q8_0", "Q8_0"),
        (awq, AWQ, "Q5_0", "Q5_0"),
    ],
)
def test_integers_are_repacked_without_loss(expect_same, case, make, scheme, preset, expected):
    write_twins(case, make, scheme)
    assert expect_same(preset)["blk.0.attn_q.weight"] == expected


def test_rounding_them_again_must_be_allowed(refused):
    write_twins("llama", awq, AWQ)
    refused("second loss", "quantize", "packed", "x.gguf", "Q4_0")


@pytest.mark.parametrize(
    "case", ["llama-wide", "mixtral", "qwen2-moe", "qwen3.5", "gemma3", "gemma4-moe", "phi3"]
)
@pytest.mark.parametrize(
    ("make", "scheme", "kept"), [(nvfp4, NVFP4, "NVFP4"), (fp8_whole, BLOCKS, "F8_E4M3")]
)
def test_llama_cpp_applies_the_factors(quantmill, plan, libllama, case, make, scheme, kept):
    write_twins(case, make, scheme)
    quantmill("quantize", "plain", "plain.gguf", "F32")
    types = plan("packed", "packed.gguf", "COPY")["types"]
    quantmill("quantize", "packed", "packed.gguf", "COPY")
    kept_names = [name for name in types if types[name] == kept]
    assert kept_names
    assert all(name.replace(".weight", ".scale") in types for name in kept_names)
    found, expected = (libllama.logits(f"{n}.gguf", TOKENS[:8]) for n in ("packed", "plain"))
    # llama.cpp rounds the inputs of such products to 8 bits, which may pick another expert.
    assert np.median([relative_error(*pair) for pair in zip(found, expected, strict=True)]) < 0.06


def test_gpt_oss_keeps_its_blocks(quantmill, expect_same):
    random = np.random.RandomState(1)
    plain = random_tensors("gpt-oss")
    packed = dict(plain)
    for name in [name for name in plain if name.endswith("_proj")]:
        experts, columns, rows = packed.pop(name).shape
        codes = random.randint(16, size=(experts, rows, columns // 32, 32))
        powers = random.randint(-8, -4, codes.shape[:3])
        packed[name + "_blocks"] = nibbles(codes, np.uint8)
        packed[name + "_scales"] = (powers + 127).astype(np.uint8)
        values = np.ldexp(E2M1[codes], powers[..., None]).reshape(experts, rows, columns)
        plain[name] = values.transpose(0, 2, 1)
    config = {"quantization_config": {"quant_method": "mxfp4"}}
    write_checkpoint("packed", "gpt-oss", config=config, tensors=packed)
    write_checkpoint("plain", "gpt-oss", tensors=plain)
    assert expect_same("COPY")["blk.0.ffn_up_exps.weight"] == "MXFP4"
    expect_same("F32", "--lora", write_adapter("adapter", "gpt-oss"), atol=1e-7)


@pytest.mark.parametrize(("make", "scheme"), [(gptq, GPTQ), (nvfp4, NVFP4)])
def test_an_adapter_merges_into_the_decoded_values(expect_same, make, scheme):
    write_twins("llama", make, scheme)
    expect_same("F32", "--lora", write_adapter("adapter"))


@pytest.mark.parametrize(
    ("make", "file", "contents"),
    [
        (gptq, "quantize_config.json", {"bits": 4, "group_size": 32}),
        (awq, "quant_config.json", {"w_bit": 4, "q_group_size": 32, "version": "GEMM"}),
        (nvfp4, "hf_quant_config.json", {"quantization": {"quant_algo": "NVFP4"}}),
    ],
)
def test_the_quantizers_own_file_may_name_the_scheme(
    expect_same, refused, tmp_path, make, file, contents
):
    write_twins("llama", make, None)
    refused("fits no quantization", "quantize", "packed", "x.gguf", "F32")
    write_json(tmp_path / "packed" / file, contents)
    expect_same("F32")


def test_only_zero_biases_of_gptq_may_be_spare(expect_same, refused):
    bias = "model.layers.0.mlp.up_proj.bias"
    write_twins("llama", gptq, GPTQ, {bias: np.zeros(96, np.float16)})
    expect_same("F32")
    write_twins("llama", gptq, GPTQ, {bias: np.ones(96, np.float16)})
    refused(bias, "quantize", "packed", "x.gguf", "F32")


ROTATION = {"config_groups": {"r": {"apply": [{"location": "input"}]}}}


@pytest.mark.parametrize(
    ("cause", "scheme"),
    [
        ("bitsandbytes", {"quant_method": "bitsandbytes"}),
        ("load_in_8bit", {"load_in_8bit": True}),
        ("hqq", {"quant_method": "hqq"}),
        ("gemv", AWQ | {"version": "gemv"}),
        ("marlin", GPTQ | {"checkpoint_format": "marlin"}),
        ("NVFP4_AWQ", NVFP4 | {"quant_algo": "NVFP4_AWQ"}),
        ("marlin-24", {"quant_method": "compressed-tensors", "format": "marlin-24"}),
        ("rotates", {"quant_method": "compressed-tensors", "transform_config": ROTATION}),
    ],
)
def test_other_schemes_are_refused_by_name(refused, cause, scheme):
    folder = write_checkpoint("folder", config={"quantization_config": scheme})
    refused(cause, "quantize", folder, "x.gguf", "F32")


def test_other_files_are_no_part_of_the_model(quantmill, refused):
    folder = write_checkpoint("folder", shards=2)
    quantmill("quantize", folder, "indexed.gguf", "F32")
    (folder / "model.safetensors.index.json").unlink()
    for name in ("consolidated.safetensors", "adapter_model.safetensors", "onnx/model.safetensors"):
        write_json(folder / name, "no tensors")
    quantmill("quantize", folder, "found.gguf", "F32")
    np.testing.assert_equal(values_in("found.gguf"), values_in("indexed.gguf"))
    write_json(folder / "model.fp16.safetensors", "no tensors")
    refused("holds both", "quantize", folder, "x.gguf", "F32")
