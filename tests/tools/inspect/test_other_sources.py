"""info, verify, hash and diff on what the safetensors package wrote, and on FP8 in GGUF."""

import hashlib
import json
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from checkpoints import write_checkpoint
from model_files import relative_error, tensors_of, values_of, weights, write_model
from safetensors.numpy import load_file, save_file

E4M3 = ml_dtypes.float8_e4m3fn
SHARDS = [f"set/m-0000{number}-of-00002.safetensors" for number in (1, 2)]
INDEX = "set/m.safetensors.index.json"


@pytest.fixture
def report(quantmill):
    return lambda *args, status=0: json.loads(quantmill(*args, "--json", status=status).stdout)


@pytest.fixture
def tensors():
    """Two shards with an index, in the folder `set`."""
    long_name = "blocks.1." + "attention." * 7 + "weight"
    parts = [
        {"blocks.0.up.weight": weights("up", 300, 256), "steps": np.arange(5, dtype=np.uint8)},
        {long_name: weights("q", 8, 256, dtype=ml_dtypes.bfloat16), "none": np.zeros((0, 4), "f4")},
    ]
    Path("set").mkdir()
    for shard, part in zip(SHARDS, parts, strict=True):
        save_file(part, shard, {"format": "pt"})
    shard_of = {name: Path(s).name for s, part in zip(SHARDS, parts, strict=True) for name in part}
    Path(INDEX).write_text(json.dumps({"weight_map": shard_of}))
    return parts[0] | parts[1]


@pytest.mark.parametrize("path", ["set", "set/", INDEX, SHARDS[1]])
def test_any_part_gives_the_whole_model(quantmill, report, tensors, path):
    info = report("info", path)
    assert info["format"] == "safetensors"
    assert [shard["path"] for shard in info["shards"]] == SHARDS
    assert info["file_bytes"] == sum(Path(shard).stat().st_size for shard in SHARDS)
    assert info["metadata"] == [{"key": "format", "type": "string", "value": "pt"}]
    assert {t["name"]: tuple(t["shape"]) for t in info["tensors"]} == {
        name: values.shape for name, values in tensors.items()
    }
    for t in info["tensors"]:
        stored = Path(SHARDS[t["shard"]]).read_bytes()[t["offset"] :][: t["bytes"]]
        assert stored == tensors[t["name"]].tobytes()
    size = Path(SHARDS[0]).stat().st_size / 1000
    assert f"{SHARDS[0]} ({size:.2f} kB, safetensors)" in quantmill("info", path).stdout

    verified = quantmill("verify", path)
    assert (verified.stderr, "ok (files: 2, tensors: 4" in verified.stdout) == ("", True)

    hashes = {line["tensor"]: line["hash"] for line in report("hash", "--sha256", path)["hashes"]}
    parts = {t["name"]: tensors[t["name"]].tobytes() for t in info["tensors"]}
    parts[None] = b"".join(parts.values())
    assert hashes == {name: hashlib.sha256(data).hexdigest() for name, data in parts.items()}
    Path("manifest").write_text(quantmill("hash", path).stdout)
    for checked in (path, "set"):
        assert report("hash", "--check", "manifest", checked)["uncovered"] == 0
    assert report("diff", path, "set")["identical"]


def test_a_shard_may_be_read_alone(report, tensors):
    Path(SHARDS[0]).unlink()
    assert "is missing" in report("verify", SHARDS[1], status=1)["errors"][0]
    assert report("info", "--shard", SHARDS[1])["total"]["tensors"] == 2


def test_verify_finds_bad_values_and_spare_bytes(quantmill, report):
    bad = weights("bad", 300, 256, deviation=1, dtype=E4M3)
    bad[290, 7] = np.nan
    save_file({"a.weight": bad, "b.weight": np.zeros((4, 32), "f2")}, "m.safetensors")
    with Path("m.safetensors").open("ab") as file:
        file.write(bytes(24))
    errors = "\n".join(report("verify", "m.safetensors", status=1)["errors"])
    for cause in ("24 bytes follow", '"b.weight" is all zeros', "row 290 at column 7"):
        assert cause in errors
    assert "24 bytes follow" in quantmill("info", "m.safetensors").stderr


def test_a_quant_is_compared_with_its_source(quantmill, report, tensors):
    quantmill("quantize", "--arch", "flux", "set", "q.gguf", "Q4_0")
    result = report("diff", "set", "q.gguf", "--report", "page.html")
    assert result["unmatched"] == []
    errors = {t["name"]: t["relative_error"] for t in result["tensors"]}
    name = "blocks.0.up.weight"
    expected = relative_error(values_of(tensors_of("q.gguf")[name]), tensors[name])
    assert (errors[name], errors["steps"]) == (pytest.approx(expected, rel=1e-4), 0)
    assert name in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("scale_name", "shape"), [("scale_weight", ()), ("weight_scale", (300, 1)), ("scale", (1,))]
)
def test_fp8_counts_with_its_scales(quantmill, report, scale_name, shape):
    codes = weights("codes", 300, 256, deviation=50, dtype=E4M3)
    scale = np.asarray(np.random.default_rng(0).uniform(1e-4, 1e-3, shape), np.float32)
    source = {"a.weight": codes, f"a.{scale_name}": scale, "a.input_scale": np.ones(1, "f4")}
    save_file(source, "m.safetensors")
    quantmill("quantize", "--arch", "flux", "m.safetensors", "q.gguf", "Q8_0")
    result = report("diff", "m.safetensors", "q.gguf")
    expected = relative_error(
        values_of(tensors_of("q.gguf")["a.weight"]), codes.astype("f4") * scale
    )
    assert result["unmatched"] == []
    assert result["tensors"][0]["a"]["type"] == "F8_E4M3"
    assert result["relative_error"] == pytest.approx(expected, rel=1e-4)
    assert expected < 0.01

    for name in (f"a.{scale_name}", "a.input_scale"):
        save_file(source | {name: np.asarray(source[name] * 2)}, "other.safetensors")
        result = report("diff", "m.safetensors", "other.safetensors")
        errors = {t["name"]: t["relative_error"] for t in result["tensors"] if not t["identical"]}
        assert errors == {name: 1} | ({} if name == "a.input_scale" else {"a.weight": 1})


def test_scales_that_diff_cannot_apply_are_named(quantmill):
    codes = weights("codes", 256, 256, deviation=50, dtype=E4M3)
    save_file({"a.weight": codes, "a.weight_scale_inv": np.ones((2, 2), "f4")}, "m.safetensors")
    write_model("m.gguf", {"a.weight": weights("a", 256, 256)})
    stderr = quantmill("diff", "m.safetensors", "m.gguf").stderr
    assert "compared as it is stored" in stderr
    assert "block scales" in stderr


def test_packed_types_are_compared_by_their_bytes(report):
    head = json.dumps({"a": {"dtype": "F4", "shape": [4], "data_offsets": [0, 2]}}).encode()
    for name, data in (("a", b"12"), ("b", b"13")):
        Path(f"{name}.safetensors").write_bytes(struct.pack("<Q", len(head)) + head + data)
    assert report("diff", "a.safetensors", "a.safetensors")["identical"]
    assert not report("diff", "a.safetensors", "b.safetensors")["identical"]
    assert report("verify", "a.safetensors")["ok"]
    assert len(report("hash", "a.safetensors")["hashes"]) == 2


@pytest.mark.parametrize("scale", [[0.25], [0.25, 0.5, 3.0]])
def test_fp8_in_gguf_with_a_sibling_scale(quantmill, report, scale):
    name, sibling = "blk.0.ffn_up_exps.weight", "blk.0.ffn_up_exps.scale"
    codes = weights("codes", 3, 100, 256, deviation=50, dtype=E4M3)
    path = write_model(Path("m.gguf"), {name: codes.view("i1"), sibling: np.array(scale, "f4")})
    # gguf-py may not know the type, which takes as many bytes as I8.
    entry = name.encode() + struct.pack("<I3Q", 3, 256, 100, 3)
    path.write_bytes(path.read_bytes().replace(entry + b"\x18", entry + b"\x2b"))
    values = codes.astype("f4") * np.array(scale, "f4").reshape(-1, 1, 1)

    assert report("info", path)["tensors"][0]["type"] == "F8_E4M3"
    assert report("verify", path)["ok"]
    digest = report("hash", "--sha1", path)["hashes"][0]["hash"]
    assert digest == hashlib.sha1(codes.tobytes()).hexdigest()
    assert report("diff", write_model("f.gguf", {name: values}), path)["max_error"] == 0
    quantmill("export", path, "out.safetensors")
    exported = load_file("out.safetensors")
    assert list(exported) == [name]
    np.testing.assert_array_equal(exported[name], values)


def test_a_transformers_folder_is_compared_as_it_converts(quantmill, report):
    folder = write_checkpoint(Path("folder"), shards=2)
    for preset in ("F32", "Q8_0"):
        quantmill("quantize", folder, f"{preset}.gguf", preset)
    assert report("diff", "F32.gguf", folder)["max_error"] == 0
    result = report("diff", folder, "Q8_0.gguf", "--report", "page.html")
    assert (result["unmatched"], len(result["tensors"])) == ([], len(tensors_of("Q8_0.gguf")))
    assert result["relative_error"] == report("diff", "F32.gguf", "Q8_0.gguf")["relative_error"] > 0
