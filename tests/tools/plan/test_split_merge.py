"""`quantmill split` and `merge`, and quantizing to shards."""

import itertools
import json
import random
from pathlib import Path

import numpy as np
import pytest
from model_files import keys_of, layers, tensors_of, weights, write_model

CUTS = [
    "--split-max-tensors 4",
    "--split-max-tensors 100 --no-tensor-first-split",
    "--split-max-size 300kB",
    "--split_max_size=0.2MiB --no-tensor-first-split",
    "--split-by-layers 2",
]


def shards(prefix):
    return sorted(Path().glob(f"{prefix}-*-of-*.gguf"))


@pytest.mark.parametrize("cut", CUTS)
def test_every_way_to_shards_and_back_gives_the_same_bytes(quantmill, moe, cut):
    quantmill("quantize", moe, "whole.gguf", "Q4_K_M")
    quantmill("quantize", moe, "direct.gguf", "Q4_K_M", *cut.split())
    quantmill("split", "whole.gguf", "split", *cut.split())
    quantmill("split", "--split-max-tensors", 3, shards("split")[-1], "anew")
    assert len(shards("split")) > 1
    assert [p.read_bytes() for p in shards("direct")] == [p.read_bytes() for p in shards("split")]
    quantmill("merge", shards("direct")[0], "one.gguf")
    quantmill("split", "--merge", shards("anew")[0], "two.gguf")
    whole = Path("whole.gguf").read_bytes()
    assert Path("one.gguf").read_bytes() == Path("two.gguf").read_bytes() == whole


def test_split_copies_values_that_are_not_finite_and_models_without_tensors(quantmill):
    for name, tensors in (("nan", {"mask": np.float32([np.nan, -np.inf])}), ("none", {})):
        quantmill("merge", write_model(f"{name}.in", tensors), f"{name}.gguf")
        quantmill("split", f"{name}.gguf", name)
        quantmill("merge", f"{name}-00001-of-00001.gguf", f"{name}.out")
        assert Path(f"{name}.out").read_bytes() == Path(f"{name}.gguf").read_bytes()
    assert tensors_of("nan.out")["mask"].data[1] == -np.inf


def test_the_default_is_128_tensors(quantmill):
    quantmill("split", write_model("in.gguf", layers(130, "x", shape=(1, 1))), "out.gguf")
    assert [len(tensors_of(path)) for path in shards("out")] == [128, 2]


def test_the_output_is_a_prefix_a_file_name_or_a_folder(quantmill):
    write_model("m-F16.gguf", layers(2, "x"))
    for folder in ("a", "b"):
        Path(folder).mkdir()
    for source, output, written in [
        ("m-F16.gguf", "v1.5", "v1.5"),
        ("m-F16.gguf", "out.GGUF", "out"),
        ("m-F16.gguf", "a/", "a/m-F16"),
        ("a/m-F16-00001-of-00001.gguf", "b/", "b/m-F16"),
        ("b/m-F16-00001-of-00001.gguf", ".", "m-F16"),
    ]:
        quantmill("split", source, output)
        assert len(tensors_of(f"{written}-00001-of-00001.gguf")) == 2


def test_size_limits_hold_for_the_real_files(quantmill, refused):
    generator = random.Random(5)
    tensors = {f"t{i}": weights("t", generator.randrange(1, 400)) for i in range(40)}
    write_model("in.gguf", tensors, {"text": "x" * 600})
    for limit in generator.sample(range(800, 4000), 12):
        result = quantmill("split", "--json", "--split-max-size", limit, "in.gguf", f"s{limit}")
        sizes = [path.stat().st_size for path in shards(f"s{limit}")]
        planned = json.loads(result.stdout)
        for index, (size, file) in enumerate(zip(sizes, planned["files"], strict=True)):
            following = [t["bytes"] for t in planned["tensors"] if t["file"] > index][:1]
            assert size <= limit or (file["tensors"] == 1 and limit < 1000)
            assert all(size + tensor + 96 > limit for tensor in following), "it had room for more"
    refused("the metadata alone needs", "split", "--split-max-size", 500, "in.gguf", "out")


@pytest.mark.parametrize("count", [1, 3, 5, 12])
def test_by_layers_gives_runs_of_whole_layers_with_the_smallest_largest_shard(quantmill, count):
    rows = [random.Random(layer).randrange(4, 40) for layer in range(12)]
    tensors = {"output.weight": weights("o", 50, 2048), "token_embd.weight": weights("e", 30, 2048)}
    for kind, layer in sorted(itertools.product("ab", range(12)), key=str):  # Out of order.
        tensors[f"blk.{layer}.{kind}"] = weights(kind, rows[layer], 1024)
    quantmill("split", "--split-by-layers", count, write_model("in.gguf", tensors), "out")

    parts = [tensors_of(path) for path in shards("out")]
    numbers = [[int(name.split(".")[1]) for name in part if "blk" in name] for part in parts]
    assert len(parts) == count
    assert list(itertools.chain(*numbers)) == sorted([*range(12)] * 2)
    assert all(before[-1] < after[0] for before, after in itertools.pairwise(numbers))
    assert "token_embd.weight" in parts[0]
    assert "output.weight" in parts[-1]

    rows[0], rows[-1] = rows[0] + 30, rows[-1] + 50
    best = min(
        max(sum(rows[a:b]) for a, b in itertools.pairwise((0, *cuts, 12)))
        for cuts in itertools.combinations(range(1, 12), count - 1)
    )
    assert max(sum(t.n_bytes for t in part.values()) for part in parts) == best * 4096
    quantmill("merge", shards("out")[0], "merged.gguf")
    assert Path("merged.gguf").read_bytes() == Path("in.gguf").read_bytes()


def test_by_layers_needs_enough_layers(refused, llama):
    refused("the model has 2", "split", "--split-by-layers", 3, llama, "out")


def test_keep_split_keeps_each_tensor_in_its_shard(quantmill, llama):
    quantmill("split", "--split-max-tensors", 8, "--no-tensor-first-split", llama, "in")
    quantmill("quantize", "--keep-split", shards("in")[0], "out.gguf", "Q8_0")
    names = [[list(tensors_of(path)) for path in shards(prefix)] for prefix in ("in", "out")]
    assert names[0] == names[1]
    quantmill("quantize", "--keep-split", llama, "single.gguf", "Q8_0")
    assert "split.count" not in keys_of("single-00001-of-00001.gguf")


def test_a_set_with_another_count_is_left_with_a_warning(quantmill, llama):
    quantmill("split", "--split-max-tensors", 20, llama, "out")
    result = quantmill("split", "--split-max-tensors", 10, llama, "out")
    assert "out-00001-of-00002.gguf begins another set" in result.stderr
    assert len(shards("out")) == 5
