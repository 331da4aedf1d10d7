"""Records what Transformers and llama.cpp's converter make of the tests' checkpoints.

    python data/families/record_families.py LLAMA_CPP_SOURCE [CASE...]

It needs torch, transformers, ml_dtypes and sentencepiece. data/README.md describes the files.
"""

import argparse
import collections
import json
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import transformers
from safetensors import safe_open

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "tests/support"))
import checkpoints  # noqa: E402
from family_configs import CONFIGS, EMBEDDERS, PUBLISHED, VOCABULARY, recorded_shapes  # noqa: E402

Shapes = dict[str, tuple[int, ...]]
CASES = [*CONFIGS, *PUBLISHED]
COLUMNS = 24  # Of each token's logits or embedding.


def config_in(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "config.json").read_text()))


def model_class(folder: Path) -> Any:
    return getattr(transformers, config_in(folder)["architectures"][0])


def prediction_layer(case: str, shapes: Shapes) -> Shapes:
    """Published checkpoints have one more layer, which Transformers neither saves nor runs."""
    if case == "qwen3.5-multimodal":
        last, layer, own = "model.language_model.layers.3.", "mtp.layers.0.", "mtp."
        joint, norms = "fc", ("pre_fc_norm_embedding", "pre_fc_norm_hidden", "norm")
    elif case == "glm4-moe":
        last, layer, own = "model.layers.2.", "model.layers.3.", "model.layers.3."
        joint, norms = "eh_proj", ("enorm", "hnorm", "shared_head.norm")
    else:
        return {}
    added = {name.replace(last, layer): shapes[name] for name in shapes if name.startswith(last)}
    return added | {f"{own}{joint}.weight": (64, 128)} | {f"{own}{n}.weight": (64,) for n in norms}


def saved_shapes(case: str, folder: Path) -> Shapes:
    checkpoints.write_json(folder / "config.json", CONFIGS[case])
    model = model_class(folder)(transformers.AutoConfig.from_pretrained(folder))
    model.save_pretrained(folder, save_original_format=not case.endswith("-fused"))
    with safe_open(folder / "model.safetensors", "np") as file:
        names = file.keys()
        shapes = {name: tuple(file.get_slice(name).get_shape()) for name in names}
    return shapes | prediction_layer(case, shapes)


def shape_lines(shapes: Shapes) -> str:
    """One line for all the tensors that differ only in the numbers of their layers and experts."""
    groups = collections.defaultdict(list)
    for name, shape in sorted(shapes.items()):
        numbers = re.findall(r"(?<=\.)\d+(?=\.)", name)
        groups[re.sub(r"(?<=\.)\d+(?=\.)", "#", name), shape].append(numbers)
    lines = []
    for (name, shape), numbers in groups.items():
        lists = [",".join(sorted(set(column), key=int)) for column in zip(*numbers, strict=True)]
        lines.append(" ".join([" ", name, "x".join(map(str, shape)), *lists]) + "\n")
    return "".join(lines)


def outputs(case: str, folder: Path) -> np.ndarray:
    options = {"attn_implementation": "eager", "experts_implementation": "eager"}
    model, loading = model_class(folder).from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, **options
    )
    assert not loading["missing_keys"], loading
    tokens = torch.tensor([checkpoints.TOKENS])
    with torch.no_grad():
        result = (model.base_model if case in EMBEDDERS else model)(tokens, use_cache=False)
    values = result.last_hidden_state if case in EMBEDDERS else result.logits
    return np.asarray(values[0, :, :COLUMNS].numpy(), np.float16)


def converted(source: Path, folder: Path) -> dict[str, int] | str:
    """The digests of the converter's tensors, or why it failed."""
    import conversion
    import gguf

    config = config_in(folder)
    output = folder / "converted.gguf"
    arguments = ["convert", str(folder), "--outtype", "f32", "--outfile", str(output)]
    # Without this help it fails on families whose tensors it gets right.
    if config["model_type"].startswith(("qwen3_next", "qwen3_5_")):
        arguments.append("--no-mtp")
    if config["model_type"] == "gpt_neox":
        fields = {"model_type": "unknown", "rotary_pct": 0.25, "layer_norm_eps": 1e-5}
        checkpoints.write_json(folder / "config.json", config | fields)
    if config["model_type"].startswith("gemma"):  # It cuts the embedding down to the tokenizer.
        tokenizer = json.loads((folder / "tokenizer.json").read_text())
        tokenizer["model"]["vocab"] |= {f"<{i}>": i for i in range(263, VOCABULARY)}
        checkpoints.write_json(folder / "tokenizer.json", tokenizer)
    try:
        converter = conversion.get_model_class(config["architectures"][0])
        # It refuses vocabularies that it has not seen, and only its tensors matter here.
        with (
            mock.patch.object(converter, "set_vocab"),
            mock.patch.object(converter, "no_mtp", False),  # An earlier run may have set it.
            mock.patch("sys.argv", arguments),
        ):
            runpy.run_path(str(source / "convert_hf_to_gguf.py"), run_name="__main__")
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}".replace(str(folder), "FOLDER")[:100]
    return {tensor.name: checkpoints.digest(tensor) for tensor in gguf.GGUFReader(output).tensors}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="llama.cpp's source folder")
    parser.add_argument("cases", nargs="*", default=CASES)
    args = parser.parse_args()
    sys.path[:0] = [str(args.source), str(args.source / "gguf-py")]

    whole = len(args.cases) == len(CASES)
    shapes = {} if whole else dict(recorded_shapes())
    results = {} if whole else dict(np.load(HERE / "outputs.npz"))
    digests = {} if whole else json.loads((HERE / "converter.json").read_text())
    with tempfile.TemporaryDirectory() as scratch:
        for case in CONFIGS.keys() & args.cases:
            shapes[case] = saved_shapes(case, Path(scratch, "saved", case))
        alike = collections.defaultdict(list)
        for case in CONFIGS:
            alike[shape_lines(shapes[case])].append(case)
        text = "".join(" ".join(cases) + "\n" + lines for lines, cases in alike.items())
        (HERE / "shapes.txt").write_text(text)
        recorded_shapes.cache_clear()

        for case in args.cases:
            folder = Path(scratch, case)
            if case in PUBLISHED:
                shutil.copytree(checkpoints.download(PUBLISHED[case]), folder)
            else:
                checkpoints.write_checkpoint(folder, case)
            results[case] = outputs(case, folder)
            found = converted(args.source, folder)
            digests[case] = found if isinstance(found, str) else checkpoints.folded(found)
    np.savez_compressed(HERE / "outputs.npz", **{case: results[case] for case in CASES})
    lines = [f"{json.dumps(case)}: {json.dumps(digests[case])}" for case in CASES]
    (HERE / "converter.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
