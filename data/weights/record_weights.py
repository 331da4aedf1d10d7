"""Records what other people's code makes of quantized layers and of LoRA adapters.

    pip install torch transformers peft compressed-tensors nvidia-modelopt
    pip install --no-deps autoawq auto-gptq
    python data/weights/record_weights.py

layers.safetensors holds layers as each quantizer packs them, and as it decodes them again.
adapters.safetensors holds adapters as PEFT saves them for the tiny models of tests/support, and a
sample of each weight that merge_and_unload() changes. The configs are in their metadata.
"""

import importlib.util
import json
import sys
import tempfile
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests/support"))

from adapters import CASES, merged_sample, random_adapter_tensor  # noqa: E402
from checkpoints import write_checkpoint  # noqa: E402

Tensors = dict[str, torch.Tensor]
Layer = tuple[str, dict[str, Any], Tensors, torch.Tensor]  # name, config, tensors, decoded


def module_alone(package: str, path: str) -> Any:
    """Imports a file of a package whose __init__ needs a GPU or an old Transformers."""
    spec = importlib.util.find_spec(package)
    assert spec and spec.submodule_search_locations
    folder = Path(spec.submodule_search_locations[0])
    parts = [package, *path.split(".")]
    for depth in range(1, len(parts)):
        parent = types.ModuleType(".".join(parts[:depth]))
        parent.__path__ = [str(folder.joinpath(*parts[1:depth]))]
        parent.__spec__ = spec
        sys.modules.setdefault(parent.__name__, parent)
    return importlib.import_module(".".join(parts))


def linear_of_codes(bits: int, groups: torch.Tensor, symmetric: bool) -> tuple[Any, Any, Any]:
    """A layer of 32 rows that its scales and zero points hold exactly."""
    shape = (32, int(groups.max()) + 1)
    scales = torch.randint(4, 8, shape) / 2.0 ** torch.randint(6, 9, shape)
    zeros = torch.full(shape, 2 ** (bits - 1)) if symmetric else torch.randint(1, 2**bits, shape)
    codes = torch.randint(2**bits, (32, len(groups)))
    linear = torch.nn.Linear(len(groups), 32, bias=False)
    linear.weight.data = (codes - zeros[:, groups]) * scales[:, groups]
    return linear, scales, zeros.float()


def gptq_and_awq_layers() -> Iterator[Layer]:
    gptq = module_alone("auto_gptq", "nn_modules.qlinear.qlinear_cuda").QuantLinear
    ordered = torch.arange(64) // 32
    for name, bits, groups, symmetric in [
        ("gptq-2", 2, ordered, False),
        ("gptq-3", 3, ordered, False),
        ("gptq-4", 4, ordered, True),
        ("gptq-4-reordered", 4, ordered[torch.randperm(64)], True),
        ("gptq-8", 8, ordered * 0, True),
    ]:
        size = 32 if groups.any() else -1
        layer = gptq(bits, size, 64, 32, False, weight_dtype=torch.float32)
        layer.pack(*linear_of_codes(bits, groups, symmetric), groups.int())
        tensors = layer.state_dict() | {"scales": layer.scales.half()}
        config = {"quant_method": "gptq", "bits": bits, "group_size": size}
        yield name, config, tensors, layer(torch.eye(64)).T

    awq = module_alone("awq", "modules.linear.gemm")
    linear, scales, zeros = linear_of_codes(4, ordered, False)
    layer = awq.WQLinear_GEMM.from_linear(linear, 4, 32, False, scales.T, zeros.T)
    decoded = awq.dequantize_gemm(layer.qweight, layer.qzeros, layer.scales, 4, 32).T
    config = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm"}
    yield "awq", config, layer.state_dict(), decoded


def compressed_tensors_layers() -> Iterator[Layer]:
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization import QuantizationArgs, QuantizationScheme

    group = {"strategy": "group", "group_size": 32}
    fp8, fp4 = {"type": "float", "num_bits": 8}, {"type": "float", "num_bits": 4}
    blocks = {"strategy": "block", "block_structure": [4, 48]}
    for name, kind, settings, grid in [
        ("fp8-tensor", "float", fp8 | {"strategy": "tensor"}, (1,)),
        ("fp8-rows", "float", fp8 | {"strategy": "channel"}, (10, 1)),
        ("fp8-blocks", "float", fp8 | blocks, (3, 2)),
        ("mxfp8", "mxfp8", fp8 | group | {"scale_dtype": torch.uint8}, (10, 2)),
        ("int8", "int", {"num_bits": 8, "strategy": "channel"}, (10, 1)),
        ("int8-zeros", "int", group | {"num_bits": 8, "symmetric": False}, (10, 2)),
        ("packed-4", "pack", group | {"num_bits": 4}, (10, 2)),
        ("packed-4-zeros", "pack", group | {"num_bits": 4, "symmetric": False}, (10, 2)),
        ("packed-5-zeros", "pack", group | {"num_bits": 5, "symmetric": False}, (10, 2)),
        ("packed-8", "pack", group | {"num_bits": 8}, (10, 2)),
        ("nvfp4", "nvfp4-pack", fp4 | {"strategy": "tensor_group", "group_size": 16}, (10, 4)),
        ("mxfp4", "mxfp4-pack", fp4 | group | {"scale_dtype": torch.uint8}, (10, 2)),
    ]:
        weights = QuantizationArgs(**settings)
        scheme = QuantizationScheme(targets=["Linear"], weights=weights)
        scales = 2.0 ** -torch.randint(2, 5, grid)
        state = {"weight": torch.randn(10, 64) / 2}
        state["weight_scale"] = scales if "mx" in name else scales * 1.25
        if not weights.symmetric:
            state["weight_zero_point"] = torch.randint(-7, 8, grid, dtype=torch.int8)
        if name == "nvfp4":
            state["weight_global_scale"] = torch.tensor([0.5])
        compressor = BaseCompressor.get_value_from_registry(f"{kind}-quantized")
        tensors = compressor.compress(state, scheme)
        groups = {"group_0": json.loads(scheme.model_dump_json(exclude_none=True))}
        config = {"quant_method": "compressed-tensors", "format": f"{kind}-quantized"}
        decoded = compressor.decompress(tensors, scheme)["weight"]
        yield f"ct-{name}", config | {"config_groups": groups}, tensors, decoded


def fp4_layers() -> Iterator[Layer]:
    from modelopt.torch.quantization.qtensor import NVFP4QTensor
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    for name, shape in [("modelopt-nvfp4", (4, 128)), ("modelopt-nvfp4-short", (4, 48))]:
        packed, scales, factor = NVFP4QTensor.quantize(torch.randn(shape), 16)
        decoded = packed.dequantize(scale=scales, double_scale=factor, block_sizes={-1: 16})
        tensors = {"weight": packed._quantized_data, "weight_scale": scales}
        tensors |= {"weight_scale_2": factor, "input_scale": torch.tensor(3.0)}
        yield name, {"quant_method": "modelopt", "quant_algo": "NVFP4"}, tensors, decoded

    blocks = torch.randint(256, (2, 3, 2, 16), dtype=torch.uint8)
    scales = torch.randint(120, 130, (2, 3, 2), dtype=torch.uint8)
    decoded = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32).transpose(1, 2)
    tensors = {"down_proj_blocks": blocks, "down_proj_scales": scales}
    yield "gpt-oss", {"quant_method": "mxfp4"}, tensors, decoded


def record_layers() -> None:
    torch.manual_seed(1)
    tensors: Tensors = {}
    configs = {}
    for layers in (compressed_tensors_layers(), fp4_layers(), gptq_and_awq_layers()):
        for name, config, parts, decoded in layers:
            configs[name] = json.dumps(config)
            narrow = decoded.half()
            parts = parts | {"decoded": narrow if (narrow == decoded).all() else decoded}
            tensors |= {f"{name}.{key}": t.detach().contiguous() for key, t in parts.items()}
    save_file(tensors, HERE / "layers.safetensors", configs)


def record_adapter(name: str, folder: Path) -> tuple[dict[str, Any], Tensors]:
    """The config and shapes that PEFT saves, and samples of the weights that it merges."""
    import peft
    from transformers import AutoModelForCausalLM

    case, base_config, settings = CASES[name]
    base = write_checkpoint(folder / "base", case, config=base_config)

    def load() -> Any:
        return AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)

    peft.get_peft_model(load(), peft.LoraConfig(**settings)).save_pretrained(folder / "adapter")
    file = folder / "adapter/adapter_model.safetensors"
    shapes = {key: list(tensor.shape) for key, tensor in load_file(file).items()}
    config = json.loads((folder / "adapter/adapter_config.json").read_text())
    values = {key: random_adapter_tensor(key, shapes, config) for key in shapes}
    save_file({key: torch.tensor(value) for key, value in values.items()}, file)

    model = peft.PeftModel.from_pretrained(load(), folder / "adapter")
    table = model.get_input_embeddings()
    embedding = table(torch.arange(len(table.weight)))
    merged = model.merge_and_unload()
    if config["ensure_weight_tying"]:
        # PEFT adds the one product once for each side, so the unmerged model is the judge.
        merged.get_input_embeddings().weight.data.copy_(embedding)
    merged.save_pretrained(folder / "merged")
    before = load_file(base / "model.safetensors")
    samples = {
        f"{name}/{key}": torch.tensor(merged_sample(tensor.numpy()))
        for key, tensor in load_file(folder / "merged/model.safetensors").items()
        if key not in before or not torch.equal(tensor, before[key])
    }
    config = {key: value for key, value in config.items() if value}
    del config["base_model_name_or_path"]
    return {"config": config, "shapes": shapes}, samples


def record_adapters() -> None:
    tensors: Tensors = {}
    adapters = {}
    for name in CASES:
        with tempfile.TemporaryDirectory() as folder:
            adapter, samples = record_adapter(name, Path(folder))
        adapters[name] = json.dumps(adapter, separators=(",", ":"))
        tensors |= samples
    save_file(tensors, HERE / "adapters.safetensors", adapters)


if __name__ == "__main__":
    record_layers()
    record_adapters()
