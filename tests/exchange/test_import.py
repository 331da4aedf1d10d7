"""`quantmill quantize` on files that the safetensors package wrote, judged by gguf-py."""

import json

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


def weights(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def decoded(path):
    return {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(path).tensors}


@pytest.fixture
def convert(quantmill, tmp_path):
    """Saves the tensors, quantizes them, and returns the output's path or the error."""

    def call(tensors, preset, metadata=None, status=0):
        source, output = tmp_path / "in.safetensors", tmp_path / "out.gguf"
        save_file(tensors, source, metadata)
        output.unlink(missing_ok=True)
        result = quantmill("quantize", "--arch", "flux", source, output, preset, status=status)
        assert output.exists() == (status == 0)
        return result.stderr if status else output

    return call


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16, E4M3, E5M2])
def test_names_shapes_and_values_are_kept(convert, dtype):
    tensors = {
        "double_blocks.0.img_attn.qkv.weight": weights(48, 256, dtype=dtype),
        "double_blocks.0.norm.query_norm.scale": weights(128, dtype=dtype),
        "conv_in.weight": weights(8, 4, 3, 3, dtype=dtype),
        "patch_embedding.weight": weights(8, 4, 1, 2, 2, dtype=dtype),
        "pos_embed": weights(1, 4, 32, dtype=dtype),
        "to_gate.weight": weights(1, 32, dtype=dtype),
    }
    output = convert(tensors, "Q8_0", metadata={"config": "{}", "general.alignment": "x"})
    reader = gguf.GGUFReader(output)
    assert reader.fields["general.architecture"].contents() == "flux"
    assert reader.fields["config"].contents() == "{}"
    got = decoded(output)
    assert got.keys() == tensors.keys()
    for name, values in tensors.items():
        expected = values.astype(np.float32)
        if "qkv" in name:
            assert next(t.tensor_type.name for t in reader.tensors if t.name == name) == "Q8_0"
            assert np.linalg.norm(got[name] - expected) < 0.01 * np.linalg.norm(expected)
        else:
            np.testing.assert_array_equal(got[name], expected, strict=True)
    widened = {name: values.astype(np.float32) for name, values in tensors.items()}
    np.testing.assert_equal(decoded(convert(widened, "Q8_0")), got)


@pytest.mark.parametrize(
    ("name", "shape", "scale_shape"),
    [
        ("scale_weight", (64, 256), ()),
        ("weight_scale", (3000, 256), (3000, 1)),
        ("weight_scale_inv", (256, 256), (256,)),
        ("weight_scale", (3, 32, 256), (3, 1, 1)),
        ("weight_scale", (8, 4, 3, 3), (8, 1, 1, 1)),
    ],
)
def test_fp8_scales_are_applied(convert, name, shape, scale_shape):
    stored, scale = weights(*shape, dtype=E4M3), (weights(*scale_shape, 1) / 100)[..., 0]
    tensors = {"l.weight": stored, f"l.{name}": scale, "l.input_scale": np.ones(1, np.float32)}
    tensors["scaled_fp8"] = np.zeros(0, E4M3)
    factors = scale.reshape(scale.shape + (1,) * (len(shape) - scale.ndim))
    product = {"l.weight": stored.astype(np.float32) * factors}
    np.testing.assert_equal(decoded(convert(tensors, "F32")), product)
    assert convert(tensors, "Q4_K_M").read_bytes() == convert(product, "Q4_K_M").read_bytes()


def test_integers_that_gguf_lacks_are_widened(convert):
    tensors = {"w.weight": weights(4, 32), "mask": np.array([True, False])}
    tensors |= {"bytes": np.array([255], np.uint8), "ids": np.array([2**32 - 1], np.uint32)}
    reader = gguf.GGUFReader(convert(tensors, "Q8_0"))
    got = {t.name: t.data.tolist() for t in reader.tensors if t.name != "w.weight"}
    assert got == {"mask": [1, 0], "bytes": [255], "ids": [2**32 - 1]}
    assert "U64" in convert({"a": np.zeros(1, np.uint64)}, "Q8_0", status=1)


@pytest.mark.parametrize(
    ("tensors", "text"),
    [
        ({"l.qweight": np.zeros((4, 32), np.int32), "l.g_idx": np.zeros(32, np.int32)}, "GPTQ"),
        ({"l.qweight": np.zeros((4, 32), np.int32)}, "AWQ"),
        ({"l.weight": weights(256, 256, dtype=E4M3), "l.weight_scale_inv": weights(2, 2)}, "block"),
        ({"l.weight": weights(4, 32, dtype=E4M3), "l.weight_scale": np.full(1, np.nan)}, "NaN"),
    ],
)
def test_what_no_runner_could_load_is_not_written(convert, tensors, text):
    assert text in convert(tensors, "Q8_0", status=1)


def test_a_sharded_folder_of_links_gives_what_one_file_does(quantmill, convert, tmp_path):
    tensors = {"a.weight": weights(16, 256, dtype=E4M3), "a.weight_scale": weights(1)}
    expected = convert(tensors, "Q4_0").read_bytes()
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    shard_of = {name: f"m-0000{i}-of-00002.safetensors" for i, name in enumerate(tensors, 1)}
    for name, shard in shard_of.items():
        save_file({name: tensors[name]}, tmp_path / f"blob-{name}")
        (snapshot / shard).symlink_to(f"../blob-{name}")
    index = snapshot / "m.safetensors.index.json"
    text = json.dumps({"weight_map": shard_of}, indent=2)
    index.write_text(text, encoding="utf-8-sig", newline="\r\n")

    for source in (snapshot, index, snapshot / shard_of["a.weight"]):
        quantmill("quantize", "--arch", "flux", source, tmp_path / "set.gguf", "Q4_0")
        assert (tmp_path / "set.gguf").read_bytes() == expected
    assert "input" in quantmill("quantize", snapshot, index, "Q4_0", status=1).stderr
    (snapshot / "config.json").write_text('{"architectures": ["NewForCausalLM"]}')
    refusal = quantmill("quantize", snapshot, tmp_path / "no.gguf", "Q4_0", status=1)
    assert "NewForCausalLM" in refusal.stderr
