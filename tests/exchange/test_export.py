"""`quantmill export`, read by the safetensors package and NumPy, and judged by gguf-py."""

import json

import gguf
import ml_dtypes
import numpy as np
import pytest
from model_files import write_model
from safetensors import safe_open
from safetensors.numpy import load_file


def decoded(path):
    return {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(path).tensors}


def assert_same_bits(got, expected):
    assert got.keys() == expected.keys()
    for name, values in expected.items():
        assert (got[name].dtype, got[name].shape) == (values.dtype, values.shape), name
        assert got[name].tobytes() == values.tobytes(), name


@pytest.fixture(scope="module")
def model(quantmill, data_dir, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.gguf"
    quantmill("quantize", data_dir / "sample.gguf", path, "Q4_K_M")
    return path


@pytest.mark.parametrize("preset", ["Q4_K_M", "IQ4_XS"])
def test_f32_is_what_gguf_py_decodes(quantmill, data_dir, tmp_path, preset):
    quantmill("quantize", data_dir / "sample.gguf", tmp_path / "q.gguf", preset)
    quantmill("export", tmp_path / "q.gguf", tmp_path / "q.safetensors")
    assert_same_bits(load_file(tmp_path / "q.safetensors"), decoded(tmp_path / "q.gguf"))
    assert safe_open(tmp_path / "q.safetensors", "np").metadata()["format"] == "pt"


@pytest.mark.parametrize(("name", "dtype"), [("F16", np.float16), ("bf16", ml_dtypes.bfloat16)])
def test_shards_keep_to_their_size_and_are_listed(quantmill, model, tmp_path, name, dtype):
    limit = 40_000
    quantmill(
        "export", "--type", name, "--split-max-size", limit, model, tmp_path / "m.safetensors"
    )
    index = json.loads((tmp_path / "m.safetensors.index.json").read_text())
    shards = sorted(tmp_path.glob("*.safetensors"))
    assert len(shards) > 2
    assert shards[0].name == f"m-00001-of-{len(shards):05}.safetensors"
    got = {}
    for shard in shards:
        part = load_file(shard)
        assert shard.stat().st_size <= limit or len(part) == 1
        assert {index["weight_map"][tensor] for tensor in part} == {shard.name}
        got |= part
    assert_same_bits(got, {key: values.astype(dtype) for key, values in decoded(model).items()})
    assert index["metadata"]["total_size"] == sum(values.nbytes for values in got.values())
    rival = quantmill("export", "--force", model, tmp_path / "m.safetensors", status=1)
    assert "index.json" in rival.stderr


def test_patterns_choose_and_a_whole_name_chooses_one(quantmill, tmp_path):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    tensors = {"output.weight": values, "attn_output.weight": -values, "ids": np.array([2**60 + 1])}
    source = write_model(tmp_path / "m.gguf", tensors)

    quantmill("export", "--tensor", "^ATTN", "--tensor", "id", source, tmp_path / "a.safetensors")
    del tensors["output.weight"]
    assert_same_bits(load_file(tmp_path / "a.safetensors"), tensors)
    quantmill("export", "--type", "F16", "--tensor", "output.weight", source, tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), values.astype("f2"), strict=True)
    quantmill("export", "--force", "--tensor", "ids", source, tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), tensors["ids"], strict=True)


def test_the_scale_beside_an_nvfp4_weight_is_applied(quantmill, tmp_path):
    blocks = np.random.default_rng(0).integers(0, 120, (4, 36), dtype=np.uint8)
    tensors = {"a.weight": (gguf.GGMLQuantizationType.NVFP4, blocks)}
    source = write_model(tmp_path / "m.gguf", tensors | {"a.scale": np.float32([0.3])})
    quantmill("export", source, tmp_path / "m.safetensors")
    expected = {"a.weight": decoded(source)["a.weight"] * np.float32(0.3)}
    np.testing.assert_equal(load_file(tmp_path / "m.safetensors"), expected)


@pytest.mark.parametrize(
    ("words", "text"),
    [
        (["m.bin"], "must end in"),
        (["m.npy"], "holds one tensor"),
        (["m.npy", "--type", "BF16", "--tensor", "token_embd"], "cannot hold BF16"),
        (["m.npy", "--split-max-size", "1G"], "cannot be sharded"),
        (["m.safetensors", "--type", "Q8_0"], "not Q8_0"),
        (["m.safetensors", "--tensor", "nothing"], "no tensor matches"),
        (["old.safetensors"], "--force"),
    ],
)
def test_a_refusal_writes_and_changes_nothing(quantmill, model, tmp_path, words, text):
    (tmp_path / "old.safetensors").write_text("kept")
    assert text in quantmill("export", model, *words, cwd=tmp_path, status=1).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]


def test_a_value_too_large_for_f16_is_an_error(quantmill, tmp_path):
    source = write_model(tmp_path / "m.gguf", {"big": np.float32([1e9])})
    assert (
        "big" in quantmill("export", "--type", "F16", source, tmp_path / "m.npy", status=1).stderr
    )
    assert list(tmp_path.iterdir()) == [source]


def test_a_dry_run_knows_the_size(quantmill, model, tmp_path):
    words = ["export", "--split-max-size", "1M", model, tmp_path / "m.safetensors"]
    plan = json.loads(quantmill(*words, "--dry-run", "--json").stdout)
    assert not list(tmp_path.iterdir())
    quantmill(*words)
    assert plan["output_bytes"] == sum(path.stat().st_size for path in tmp_path.iterdir())
