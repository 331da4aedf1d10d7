"""--prune-layers, where a runner goes by the numbers of layers."""

import gguf
import numpy as np
import pytest
from model_files import Type, keys_of, layers, tensors_of, values_of, weights, write_model


def write(arch, count, keys=None, more=None):
    keys = {"block_count": count} | (keys or {})
    tensors = layers(count, "ffn_up") | (more or {})
    write_model("in.gguf", tensors, {f"{arch}.{key}": value for key, value in keys.items()}, arch)


def command(dropped):
    return "quantize", "in.gguf", "out.gguf", "COPY", "--prune-layers", ",".join(map(str, dropped))


@pytest.mark.parametrize(
    ("arch", "keys", "period"),
    [
        ("gemma3", {}, 6),
        ("gemma3", {"attention.sliding_window_pattern": 4}, 4),
        ("gemma2", {}, 2),
        ("gpt-oss", {}, 2),
        ("smollm3", {}, 4),
        ("qwen35", {}, 4),
        ("olmo2", {"attention.sliding_window": 4096}, 4),
        ("cohere2moe", {}, 4),
        ("ernie4_5-moe", {"interleave_moe_layer_step": 3}, 3),
    ],
)
def test_only_whole_periods_or_the_last_layers_go(quantmill, refused, arch, keys, period):
    write(arch, 12, keys)
    refused(f"one layer in {period}", *command([1]))
    for dropped in (range(1, period + 1), [11]):
        assert quantmill(*command(dropped)).stderr == ""
        assert keys_of("out.gguf")[f"{arch}.block_count"][1] == 12 - len(dropped)


def test_any_layer_may_go_where_no_period_is_in_force(quantmill):
    write("olmo2", 8)
    assert quantmill(*command([1])).stderr == ""
    write("gemma3", 4, {"attention.sliding_window_pattern": [True, False, True, False]})
    assert quantmill(*command([1]), "--force").stderr == ""
    assert keys_of("out.gguf")["gemma3.attention.sliding_window_pattern"][1] == [True, True, False]


def test_a_depth_that_llama_cpp_goes_by_is_not_changed(refused):
    write("gemma3", 62)
    refused("its attention scale", *command([61]))


def test_layers_whose_caches_others_read_stay(quantmill, refused):
    write("gemma4", 8, {"attention.shared_kv_layers": 2})
    refused("caches of layers 4 to 5", *command([5]))
    quantmill(*command([3, 7]))
    assert keys_of("out.gguf")["gemma4.attention.shared_kv_layers"][1] == 1


@pytest.mark.parametrize("width", [64, 16])
def test_a_quantized_table_for_each_layer_is_cut_without_loss(quantmill, width):
    name = "per_layer_token_embd.weight"
    blocks = gguf.quants.quantize(weights(name, 8, 4 * width, dtype=np.float32), Type.Q8_0)
    write("gemma4", 4, {"embedding_length_per_layer_input": width}, {name: (Type.Q8_0, blocks)})
    quantmill(*command([1, 2]))
    table = values_of(tensors_of("in.gguf")[name]).reshape(8, 4, width)
    assert np.array_equal(values_of(tensors_of("out.gguf")[name]), table[:, [0, 3]].reshape(8, -1))
