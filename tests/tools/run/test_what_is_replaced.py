"""What an output takes the place of without --force."""

import errno
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from model_files import contents, layers, tensors_of, types_of, weights, write_model
from safetensors.numpy import save_file

IN_THREE = ["--split-max-tensors", 2, "--no-tensor-first-split"]


def float_model(path, dtype=np.float16, seed="", keys=None):
    """Of three layers, with a norm that no preset quantizes at its end."""
    names = [f"blk.{layer}.ffn_up.weight" for layer in range(3)]
    tensors = {name: weights(name + seed, 32, 256, dtype=dtype) for name in names}
    tensors["blk.2.ffn_vnorm.weight"] = weights("norm", 256, dtype=np.float32)
    return write_model(path, tensors, {"test.block_count": 3} | (keys or {}))


@pytest.fixture(autouse=True)
def models(in_empty_folder, quantmill):
    float_model("m-F16.gguf")
    quantmill("quantize", "m-F16.gguf", "./", "Q4_K_M")


@pytest.fixture
def needs_force(quantmill, refused):
    def check(cause, *words):
        refused(cause, *words)
        before = contents(Path())
        quantmill(*words, "--force")
        assert contents(Path()) != before

    return check


def test_a_lossy_copy_spares_the_original(needs_force):
    needs_force("from a quantized source", "quantize", "m-Q4_K_M.gguf", "./", "F16")


def test_a_lossy_copy_spares_an_original_with_its_very_header(quantmill, refused):
    quantmill("quantize", "m-F16.gguf", "o-F16.gguf", "F16")
    quantmill("quantize", "m-Q4_K_M.gguf", "lossy.gguf", "F16")
    start = min(tensor.data_offset for tensor in tensors_of("lossy.gguf").values())
    assert Path("lossy.gguf").read_bytes()[:start] == Path("o-F16.gguf").read_bytes()[:start]
    refused("from a quantized source", "quantize", "m-Q4_K_M.gguf", "o-F16.gguf", "F16")


def test_a_file_that_differs_in_one_byte_is_kept(quantmill):
    words = ["quantize", "m-Q4_K_M.gguf", "lossy.gguf", "F16"]
    quantmill(*words)
    data = bytearray(Path("lossy.gguf").read_bytes())
    data[tensors_of("lossy.gguf")["blk.1.ffn_up.weight"].data_offset] ^= 1
    Path("lossy.gguf").write_bytes(data)
    assert "--force replaces it" in quantmill(*words, status=1).stderr
    assert Path("lossy.gguf").read_bytes() == data


def write_fp8_checkpoint(path):
    values = np.random.default_rng(1).integers(0, 0x70, (32, 256), np.uint8)
    save_file({"a.weight": values}, path)
    data = Path(path).read_bytes()
    size = int.from_bytes(data[:8], "little")
    header = data[8 : 8 + size].replace(b'"U8"', b'"F8_E4M3"')
    Path(path).write_bytes(len(header).to_bytes(8, "little") + header + data[8 + size :])


def test_floats_from_fp8_spare_the_original(needs_force):
    write_fp8_checkpoint("fp8.safetensors")
    needs_force("from a quantized source", "quantize", "fp8.safetensors", "m-F16.gguf", "F16")


@pytest.mark.parametrize(
    "command",
    [
        "quantize m-F16.gguf o.gguf Q8_0",
        "quantize m-F16.gguf o.gguf F32",
        "quantize --prune-layers 1 m-F16.gguf o.gguf F16",
        "quantize m-Q4_K_M.gguf o.gguf F16",
        "quantize m-Q4_K_M.gguf o.gguf F32 --split-max-tensors 2 --no-tensor-first-split",
        "quantize fp8.safetensors o.gguf BF16",
        "quantize --report o.html m-F16.gguf o.gguf Q8_0",
        "split --split-max-tensors 1 m-F16.gguf o",
        "split --split-max-tensors 1 m-Q4_K_M.gguf o",
        "merge m-F16.gguf o.gguf",
        "meta set m-F16.gguf general.name new -o o.gguf",
        "export m-Q4_K_M.gguf o.safetensors",
        "export --type BF16 --split-max-size 20kB m-F16.gguf o.safetensors",
        "export --tensor blk.1 m-Q4_K_M.gguf o.npy",
    ],
)
def test_a_command_can_be_run_again(quantmill, command):
    write_fp8_checkpoint("fp8.safetensors")
    quantmill(*command.split())
    first = contents(Path())
    quantmill(*command.split(), "--dry-run")
    quantmill(*command.split())
    assert contents(Path()) == first


OTHER_FILES = {
    "no GGUF model": lambda path: path.write_text("my notes"),
    "is no GGUF": lambda path: save_file({"a": weights("a", 4)}, path),
    "failed llama-quantize": lambda path: path.write_bytes(bytes(1000) + b"blocks"),
    "damaged, incomplete": lambda path: path.write_bytes(Path("m-F16.gguf").read_bytes()[:-500]),
    'type "imatrix"': lambda path: float_model(path, keys={"general.type": "imatrix"}),
    'type "adapter"': lambda path: float_model(path, keys={"general.type": "adapter"}),
    'type "mmproj"': lambda path: float_model(path, keys={"general.type": "mmproj"}),
}


@pytest.mark.parametrize("cause", OTHER_FILES)
def test_only_a_model_gives_way_to_a_model(needs_force, cause):
    OTHER_FILES[cause](Path("o.gguf"))
    shutil.copy("o.gguf", "o-00002-of-00003.gguf")
    needs_force(cause, "quantize", "m-F16.gguf", "o.gguf", "F16")
    needs_force(cause, "split", *IN_THREE, "m-F16.gguf", "o")


def test_a_projector_gives_way_to_a_projector(quantmill):
    float_model("p.gguf", keys={"general.type": "mmproj"})
    for preset in ("Q8_0", "Q4_0"):
        quantmill("quantize", "p.gguf", "o.gguf", preset)
    assert types_of("o.gguf")["blk.1.ffn_up.weight"] == "Q4_0"


WRITERS = {
    "o.gguf": "quantize m-F16.gguf o.gguf Q8_0",
    "o-00001-of-00001.gguf": "split m-F16.gguf o",
    "merged.gguf": "merge m-F16.gguf merged.gguf",
    "edited.gguf": "meta set m-F16.gguf a b -o edited.gguf",
    "o.safetensors": "export m-F16.gguf o.safetensors",
    "o.html": "quantize --report o.html m-F16.gguf o.gguf Q8_0",
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_empty_file_is_replaced_and_a_read_only_one_is_not(quantmill, refused, name):
    Path(name).touch()
    quantmill(*WRITERS[name].split())
    assert Path(name).stat().st_size > 0
    Path(name).chmod(0o444)
    refused(f"{name}: the file is read-only", *WRITERS[name].split())
    quantmill(*WRITERS[name].split(), "--force")
    assert Path(name).stat().st_mode & 0o777 == 0o444


def test_a_read_only_file_is_edited_only_by_force_or_through_a_link(quantmill, needs_force):
    Path("m-F16.gguf").chmod(0o444)
    Path("link.gguf").symlink_to("m-F16.gguf")
    quantmill("meta", "set", "link.gguf", "a", "b")
    needs_force("read-only", "meta", "set", "m-F16.gguf", "a", "b")


@pytest.mark.parametrize("shard", [1, 2, 3])
@pytest.mark.parametrize("alone", [False, True])
def test_any_shard_of_a_float_model_is_spared(quantmill, refused, shard, alone):
    quantmill("split", *IN_THREE, "m-F16.gguf", "s")
    name = f"s-0000{shard}-of-00003.gguf"
    for other in Path().glob("s-*") if alone else ():
        if other.name != name:
            other.unlink()
    refused("float model", "quantize", "m-F16.gguf", name, "Q8_0")
    refused("float model", "quantize", "m-Q4_K_M.gguf", name, "F16")
    refused("float model", "quantize", *IN_THREE, "m-Q4_K_M.gguf", "s.gguf", "F16")
    refused("float model", "split", *IN_THREE, "m-Q4_K_M.gguf", "s")
    if not alone:
        refused("one shard of a float model", "quantize", "m-F16.gguf", name, "F16")


def test_a_quantized_shard_does_not_vouch_for_those_of_another_model(quantmill, refused):
    quantmill("split", *IN_THREE, "m-F16.gguf", "s")
    shutil.copy("m-Q4_K_M.gguf", "s-00001-of-00003.gguf")
    refused("s-00002-of-00003.gguf: a quantized", "split", *IN_THREE, "m-Q4_K_M.gguf", "s")


def test_a_quantized_set_gives_way_though_some_shards_hold_only_floats(quantmill):
    cut = ["--split-max-tensors", 3, "--no-tensor-first-split"]
    for preset in ("Q8_0", "Q4_0"):
        quantmill("quantize", *cut, "m-F16.gguf", "s.gguf", preset)
    assert set(types_of("s-00002-of-00003.gguf").values()) == {"Q4_0"}
    assert set(types_of("s-00003-of-00003.gguf").values()) == {"F32"}


def test_a_set_whose_publication_was_cut_short_is_judged_once_it_is_put_back(quantmill, fault):
    cut = ["--split-max-tensors", 3, "m-F16.gguf", "s.gguf"]
    kill = {"env": fault("rename", 1, f"signal {signal.SIGKILL:d}"), "status": -signal.SIGKILL}
    quantmill("quantize", *cut, "Q8_0")
    quantmill("quantize", *cut, "Q4_0", **kill)
    assert [set(types_of(path).values()) for path in Path().glob("s-*")] == [{"F32"}]
    quantmill("quantize", *cut, "F16")

    floats = contents(Path())
    quantmill("quantize", "--force", *cut, "Q4_0", **kill)
    no_write = fault("reserve", 0, f"errno {errno.EIO}")
    assert "float model" in quantmill("quantize", *cut, "Q4_0", env=no_write, status=1).stderr
    assert contents(Path()) == floats | {"s.quantmill-partial": None}


@pytest.mark.parametrize(("source", "preset"), [("f32", "F16"), ("f16", "F16"), ("f16", "F32")])
def test_an_f32_original_outlives_fewer_digits(needs_force, source, preset):
    float_model("original.gguf", np.float32)
    float_model("f32.gguf", np.float32, seed="tuned")
    float_model("f16.gguf")
    needs_force("more precise", "quantize", f"{source}.gguf", "original.gguf", preset)


def test_a_pruned_model_spares_the_whole(needs_force):
    float_model("whole.gguf")
    words = ["quantize", "--prune-layers", 1, "m-F16.gguf", "whole.gguf", "F16"]
    needs_force("only 3 of this float model's 4 tensors", *words)


def test_floats_of_a_float_source_replace_a_float_model(quantmill):
    float_model("f32.gguf", np.float32)
    float_model("tuned.gguf", seed="tuned")
    write_model("other.gguf", layers(1, "attn_v"))
    for source, preset in [
        ("f32.gguf", "F32"),
        ("f32.gguf", "F16"),  # What goes is a copy of the source.
        ("m-F16.gguf", "F32"),
        ("tuned.gguf", "BF16"),  # What goes was only widened.
        ("other.gguf", "F16"),
    ]:
        quantmill("quantize", source, "o.gguf", preset)
        assert preset in types_of("o.gguf").values()
