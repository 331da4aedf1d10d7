"""A folder as the source of any job gives what its own GGUF file does."""

import json
import signal
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from checkpoints import random_tensors, write_checkpoint, write_zeros
from family_configs import YARN
from model_files import contents, tensors_of, write_imatrix


@pytest.fixture
def folder(tmp_path_factory):
    tensors = {n: t.astype(ml_dtypes.bfloat16) for n, t in random_tensors("llama-wide").items()}
    return write_checkpoint(tmp_path_factory.mktemp("f"), "llama-wide", tensors=tensors, shards=2)


def weights_in(folder):
    found = {file.name[-20:]: tensors_of(file) for file in folder.iterdir()}
    assert found
    return {
        (file, name): (tensor.tensor_type, tensor.data.tobytes())
        for file, tensors in found.items()
        for name, tensor in tensors.items()
    }


@pytest.mark.parametrize(
    "words",
    [
        "{}/out.gguf Q4_K_M",
        "{}/out.gguf IQ2_XS --imatrix imatrix.gguf",
        "{}/out.gguf --target-bpw 5",
        "{}/out.gguf Q8_0 --split-max-tensors 8",
        "{}/ Q4_0,Q6_K",
    ],
)
def test_it_gives_the_weights_that_two_steps_do(quantmill, folder, words):
    plain = Path(folder.name + ".gguf")
    quantmill("quantize", folder, plain, "BF16")
    rows = {name: int(t.shape[0]) for name, t in tensors_of(plain).items() if len(t.shape) == 2}
    write_imatrix("imatrix.gguf", {name: 1 + np.arange(size) % 7 for name, size in rows.items()})
    for source, output in ((folder, Path("one")), (plain, Path("two"))):
        output.mkdir()
        quantmill("quantize", source, *words.format(output).split())
    assert weights_in(Path("one")) == weights_in(Path("two"))


@pytest.mark.parametrize("changed", [False, True])
def test_it_resumes_unless_the_config_changed(quantmill, fault, count_calls, folder, changed):
    args = ["quantize", folder, "out.gguf", "Q8_0", 1]
    total = count_calls("bytes", *args)
    expected = contents(Path())
    Path("out.gguf").unlink()
    killed = fault("bytes", total * 8 // 10, f"signal {signal.SIGKILL:d}")
    quantmill(*args, env=killed, status=-signal.SIGKILL)
    if changed:
        # The shapes stay, and rows are regrouped otherwise.
        config = json.loads((folder / "config.json").read_text())
        config |= {"num_attention_heads": 8, "num_key_value_heads": 4}
        (folder / "config.json").write_text(json.dumps(config))
    resumed = json.loads(quantmill(*args, "--json").stdout)["run"]["bytes_resumed"]
    assert (resumed > 0) == (contents(Path()) == expected) == (not changed)


def write_deepseek_v3(folder):
    """As it is published: FP8 with a scale for each block, and a prediction layer."""
    sizes = {"vocab_size": 129280, "hidden_size": 7168, "intermediate_size": 18432}
    sizes |= {"num_hidden_layers": 61, "num_attention_heads": 128, "num_key_value_heads": 128}
    sizes |= {"n_routed_experts": 256, "moe_intermediate_size": 2048, "first_k_dense_replace": 3}
    sizes |= {"kv_lora_rank": 512, "q_lora_rank": 1536, "v_head_dim": 128, "n_group": 8}
    sizes |= {"qk_rope_head_dim": 64, "qk_nope_head_dim": 128, "topk_group": 4}
    sizes["rope_scaling"] = YARN | {"mscale": 1.0, "mscale_all_dim": 1.0}
    sizes["quantization_config"] = {"quant_method": "fp8", "weight_block_size": [128, 128]}
    write_checkpoint(folder, "deepseek3", config=sizes, tensors={})
    (folder / "model.safetensors").unlink()

    def network(prefix, width):
        shapes = {"gate": (width, 7168), "up": (width, 7168), "down": (7168, width)}
        return {f"mlp.{prefix}{kind}_proj": shape for kind, shape in shapes.items()}

    attention = {"q_a_proj": (1536, 7168), "q_b_proj": (24576, 1536), "o_proj": (7168, 16384)}
    attention |= {"kv_a_proj_with_mqa": (576, 7168), "kv_b_proj": (32768, 512)}
    table = ("BF16", (129280, 7168))
    outer = {"model.embed_tokens.weight": table, "lm_head.weight": table}
    shards = [outer | {"model.norm.weight": ("BF16", (7168,))}]
    for layer in range(62):
        plain = {"input_layernorm": (7168,), "post_attention_layernorm": (7168,)}
        plain |= {"self_attn.q_a_layernorm": (1536,), "self_attn.kv_a_layernorm": (512,)}
        plain |= {"eh_proj": (7168, 14336)} if layer == 61 else {}
        scaled = {f"self_attn.{name}": shape for name, shape in attention.items()}
        tensors = {}
        if layer < 3:
            scaled |= network("", 18432)
        else:
            plain["mlp.gate"] = (256, 7168)
            tensors["mlp.gate.e_score_correction_bias"] = ("F32", (256,))
            for prefix in ("shared_experts.", *(f"experts.{i}." for i in range(256))):
                scaled |= network(prefix, 2048)
        tensors |= {f"{name}.weight": ("BF16", shape) for name, shape in plain.items()}
        for name, shape in scaled.items():
            tensors[f"{name}.weight"] = ("F8_E4M3", shape)
            tensors[f"{name}.weight_scale_inv"] = ("F32", [-(-size // 128) for size in shape])
        shards.append({f"model.layers.{layer}.{name}": spec for name, spec in tensors.items()})

    places = {}
    for number, tensors in enumerate(shards, 1):
        file = f"model-{number:05}-of-{len(shards):05}.safetensors"
        write_zeros(folder / file, tensors)
        places |= dict.fromkeys(tensors, file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return len(places)


def test_the_largest_folders_are_planned_in_little_memory(run, quantmill_path):
    assert write_deepseek_v3(Path("model")) > 90_000
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)"
    )
    command = [quantmill_path, "quantize", "--dry-run", "--json", "model", "out.gguf", "Q4_K_M"]
    result = run(sys.executable, "-c", measure, *command)
    assert len(json.loads(result.stdout)["tensors"]) == 1086
    assert int(result.stderr.split()[-1]) < 500_000
