"""The words, the output and the refusals of `quantmill quantize`."""

import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from model_files import (
    Type,
    contents,
    keys_of,
    layers,
    relative_error,
    tensors_of,
    types_of,
    values_of,
    weights,
    write_model,
)


@pytest.mark.parametrize(
    ("words", "path", "preset"),
    [
        ("in/m.gguf q4_k_m", "in/ggml-model-Q4_K_M.gguf", "Q4_K_M"),
        ("in/m.gguf Q4_K 4", "in/ggml-model-Q4_K.gguf", "Q4_K_M"),
        ("in/m.gguf 15", "in/ggml-model-Q4_K.gguf", "Q4_K_M"),
        ("in/m.gguf 7 -1", "in/ggml-model-Q8_0.gguf", "Q8_0"),
        ("in/m.gguf out.gguf 2", "out.gguf", "Q4_0"),
        ("in/m.gguf q4 Q4_0 0", "q4", "Q4_0"),
        ("in/m.gguf --pure [a,b] --allow_requantize copy", "[a,b]", "COPY"),
        ("in/m.gguf ./ Q5_K", "./m-Q5_K_M.gguf", "Q5_K_M"),
    ],
)
def test_positional_forms(plan, llama, words, path, preset):
    Path("in").mkdir()
    Path("in/m.gguf").symlink_to(llama)
    (file,) = plan(*words.split())["files"]
    assert (file["path"], file["preset"]) == (path, preset)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("out.gguf Q4KM", 'unknown preset "Q4KM"; did you mean Q4_K_M?'),
        ("Q4KM 8", "did you mean Q4_K_M?"),
        ("out.gguf best", "choose from F32, F16"),
        ("out.gguf", "PRESET is missing"),
        ("out.gguf Q4_0 many", 'THREADS: "many"'),
        ("out.gguf Q4_0 2 more", "more"),
        ("out.gguf Q4_0,Q8_0", "need a folder"),
        ("no/out.gguf Q4_0", "no: there is no such folder"),
        ("out.gguf Q4_0 --output-tensor-type q6k", "did you mean Q6_K?"),
        ("out.gguf Q4_0 --tensor-type ffn_up", "is not PATTERN=TYPE"),
        ("out.gguf Q4_0 --tensor-type ffn(=Q8_0", "not a regular expression"),
        ("out.gguf Q4_0 --tensor-type-file absent", "absent: cannot open"),
        ("out.gguf Q4_0 --effort fats", "did you mean fast?"),
        ("out.gguf Q4_0 --prune-layers 1,x", '"x" is not a whole number'),
        ("out.gguf Q4_0 --prune-layers=-1", '"-1" is not a whole number'),
        ("out.gguf Q4_0 --prune-layers 0,1", "would leave no layer"),
        ("out.gguf Q4_0 --override-kv a=1", "is not KEY=KIND:VALUE"),
        ("out.gguf Q4_0 --override-kv split.count=int:3", "only split and merge"),
        ("out.gguf Q4_0 --include-weights a --exclude-weights b", "cannot be combined"),
        ("out.gguf Q4_0 --keep-split --split-max-size 1G", "excludes"),
    ],
)
def test_bad_words(refused, llama, words, cause):
    refused(cause, "quantize", llama, *words.split())


@pytest.mark.parametrize("command", ["quantize", "split", "merge", "meta"])
def test_help_has_examples(quantmill, command):
    assert f"Examples:\n  quantmill {command} " in quantmill(command, "--help").stdout
    assert f"did you mean {command}?" in quantmill(command + "x", status=1).stderr


def test_the_dry_run_is_exact_and_writes_nothing(quantmill, plan, moe, tmp_path):
    args = [moe, "out.gguf", "Q4_K_M", "--split-max-size", "500k"]
    planned = plan(*args)
    assert contents(tmp_path) == {}
    quantmill("quantize", *args)
    sizes = {name: len(data) for name, data in contents(tmp_path).items()}
    assert {file["path"]: file["bytes"] for file in planned["files"]} == sizes
    assert planned["output_bytes"] == sum(sizes.values())
    written = [t for name in sizes for t in tensors_of(name).values()]
    assert [(t.name, t.tensor_type.name, t.n_bytes, t.data_offset) for t in written] == [
        (t["name"], t["type"], t["bytes"], t["offset"]) for t in planned["tensors"]
    ]


def test_values_survive_and_threads_change_no_byte(quantmill, many_pieces):
    quantmill("quantize", many_pieces, "one.gguf", "Q5_K_M", 1)
    quantmill("quantize", many_pieces, "five.gguf", "Q5_K_M", 5)
    assert Path("one.gguf").read_bytes() == Path("five.gguf").read_bytes()
    source = tensors_of(many_pieces)
    for name, tensor in tensors_of("one.gguf").items():
        assert relative_error(values_of(tensor), source[name].data) < 0.04


def test_effort_trades_time_for_error(quantmill):
    tensors = layers(1, "x", shape=(256, 256))
    write_model("in.gguf", tensors)
    errors = []
    for effort in ("FAST", "normal", "best"):
        quantmill("quantize", "--effort", effort, "in.gguf", "out.gguf", "Q4_K_S")
        (out,) = tensors_of("out.gguf").values()
        errors.append(relative_error(values_of(out), tensors[out.name]))
    assert errors[0] > errors[1] > errors[2]


def test_a_terminal_gets_a_bar_and_the_summary_goes_to_stdout(quantmill, many_pieces):
    screen, terminal = pty.openpty()
    pipes = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": terminal}
    summary = quantmill("quantize", many_pieces, "out.gguf", "Q8_0", **pipes).stdout
    os.close(terminal)
    assert os.read(screen, 1 << 16).startswith(b"\r[---")
    os.close(screen)
    assert "8.50 bits per weight; tensors: 39 Q8_0" in summary
    assert f"out.gguf: {Path('out.gguf').stat().st_size} bytes" in summary


def test_names_from_the_file_stay_text(quantmill):
    write_model("in.gguf", {"\x1b[2J.weight": weights("w", 2, 40, dtype=np.float32)})
    result = quantmill("quantize", "--dry-run", "in.gguf", "Q8_0")
    assert r"\x1b[2J.weight" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


@pytest.mark.parametrize("preset", ["Q4_K_M", "F32", "F16", "COPY", "Q8_0,Q4_0"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_weight_that_is_not_finite_names_its_tensor(refused, preset, value):
    tensors = layers(3, "ffn_up")
    tensors["blk.2.ffn_up.weight"][5, 7] = value
    write_model("in.gguf", tensors)
    cause = 'in.gguf: tensor "blk.2.ffn_up.weight": '
    refused(cause, "quantize", "in.gguf", "./", preset, when_planning=False)


@pytest.mark.parametrize("preset", ["F16", "Q4_K_M"])
def test_a_value_too_large_names_its_tensor(quantmill, refused, preset):
    write_model("in.gguf", {"big.weight": weights("w", 4, 256, deviation=1e12, dtype=np.float32)})
    refused('tensor "big.weight"', "quantize", "in.gguf", "out.gguf", preset, when_planning=False)
    assert "too large" in quantmill("quantize", "in.gguf", "o", preset, status=1).stderr


def test_a_cut_off_source_is_refused(refused, llama):
    Path("in.gguf").write_bytes(llama.read_bytes()[:-1000])
    refused("in.gguf", "quantize", "in.gguf", "out.gguf", "Q4_0")


def test_requantizing(quantmill, refused, llama):
    quantmill("quantize", llama, "q8.gguf", "Q8_0")
    quantmill("quantize", "q8.gguf", "q4.gguf", "Q4_K_M")
    refused("adds a second loss", "quantize", "q4.gguf", "out.gguf", "Q4_0")
    quantmill("quantize", "q4.gguf", "same.gguf", "Q4_K_M")
    assert Path("same.gguf").read_bytes() == Path("q4.gguf").read_bytes()

    quantmill("quantize", "q4.gguf", "floats.gguf", "F32")
    quantmill("quantize", "q4.gguf", "again.gguf", "Q4_0", "--allow-requantize")
    q4, floats, again = map(tensors_of, ("q4.gguf", "floats.gguf", "again.gguf"))
    for name, tensor in q4.items():
        np.testing.assert_array_equal(floats[name].data, values_of(tensor))
    assert again["blk.0.ffn_up.weight"].tensor_type == Type.Q4_0
    assert again["output.weight"].data.tobytes() == q4["output.weight"].data.tobytes()


def nvfp4_blocks(*shape):
    blocks = np.random.default_rng(4).integers(0, 256, (*shape, 4, 36), np.uint8)
    blocks[..., :4] = blocks[..., :4] % 32 + 40
    return blocks.reshape(*shape, -1)


@pytest.mark.parametrize("factors", [[0.25], [0.5, 3, 0.001]])
def test_an_nvfp4_scale_is_folded_in_and_dropped(quantmill, factors):
    blocks, scale = nvfp4_blocks(3, 20), np.array(factors, np.float32)
    name = "blk.0.ffn_up_exps"
    write_model("in.gguf", {f"{name}.weight": (Type.NVFP4, blocks), f"{name}.scale": scale})
    quantmill("quantize", "in.gguf", "./", "F32,COPY")
    (out,) = tensors_of("in-F32.gguf").values()
    expected = gguf.quants.dequantize(blocks, Type.NVFP4) * scale[:, None, None]
    np.testing.assert_array_equal(out.data, expected)
    copy = tensors_of("in-COPY.gguf")
    np.testing.assert_array_equal(copy[f"{name}.weight"].data, blocks)
    np.testing.assert_array_equal(copy[f"{name}.scale"].data, scale)


@pytest.mark.parametrize("factors", [[1, 2], [np.nan]])
def test_an_nvfp4_scale_must_fit(refused, factors):
    tensors = {"a.weight": (Type.NVFP4, nvfp4_blocks(3, 4)), "a.scale": np.float32(factors)}
    refused('"a.scale" must hold one', "quantize", write_model("in.gguf", tensors), "F16")


def test_nvfp4_is_refused_where_weights_would_vanish(quantmill, refused):
    usual = weights("w", 64, 256, dtype=np.float32)
    faint_rows = usual * np.where(np.arange(64) % 16, 1, 0.001).astype(np.float32)[:, None]
    args = ["quantize", "in.gguf", "out.gguf", "Q8_0", "--tensor-type", "a=NVFP4"]
    for values in (usual / 20, faint_rows):
        write_model("in.gguf", {"a.weight": values})
        refused("too small for NVFP4", *args)
    write_model("in.gguf", {"a.weight": usual})
    quantmill(*args)
    assert types_of("out.gguf") == {"a.weight": "NVFP4"}


def test_overrides(quantmill):
    keys = {"kept": ("INT16", 1), "llama.expert_count": 0, "last": "x"}
    write_model("in.gguf", layers(1, "attn_k"), keys)
    overrides = ["kept=int:-2", "f=float:1.5", "b=bool:TRUE", "s=str:a=b:c", "s2=str:", "n=int:1"]
    overrides += ["n=int:2", "w=u64:7", "llama.expert_count=int:8", "general.file_type=int:1"]
    quantmill("quantize", "in.gguf", "out.gguf", "Q4_0", *(f"--override-kv={o}" for o in overrides))
    keys = [item for item in keys_of("out.gguf").items() if ".quantmill." not in item[0]]
    assert keys[1:] == [
        ("last", ("STRING", "x")),
        ("general.quantization_version", ("UINT32", 2)),
        ("kept", ("INT16", -2)),
        ("f", ("FLOAT32", 1.5)),
        ("b", ("BOOL", True)),
        ("s", ("STRING", "a=b:c")),
        ("s2", ("STRING", "")),
        ("n", ("UINT32", 2)),
        ("w", ("UINT64", 7)),
        ("llama.expert_count", ("UINT32", 8)),
        ("general.file_type", ("UINT32", 1)),
    ]
    assert types_of("out.gguf") == {"blk.0.attn_k.weight": "Q8_0"}  # The rule for 8 experts.


def test_odd_files_give_the_same_values(quantmill, odd_files):
    """Big-endian files, gaps and odd alignments take other paths through a run."""
    quantmill("quantize", odd_files / "clean.gguf", "clean.gguf", "F32")
    clean = {name: tensor.data.tobytes() for name, tensor in tensors_of("clean.gguf").items()}
    rows = [line.split("\t") for line in (odd_files / "cases.tsv").read_text().splitlines()]
    for name in (row[0] for row in rows if row[1] == "same"):
        result = json.loads(quantmill("quantize", "--json", odd_files / name, "o", "F32").stdout)
        data = Path("o").read_bytes()
        out = {t["name"]: data[t["offset"] : t["offset"] + t["bytes"]] for t in result["tensors"]}
        assert out == clean, name


@pytest.mark.parametrize("name", ["5-d.gguf", "long-name.gguf"])
def test_what_llama_cpp_refuses_is_kept_with_a_warning(quantmill, odd_files, name):
    shutil.copy(odd_files / name, "in.gguf")
    assert "llama.cpp refuses" in quantmill("quantize", "in.gguf", "o", "Q8_0").stderr
    shapes = [{n: list(t.shape) for n, t in tensors_of(f).items()} for f in ("in.gguf", "o")]
    assert shapes[0] == shapes[1]
