"""Checks of models whose feed-forward layers were padded."""

import json
import re
from pathlib import Path

import numpy as np


def smallest_size(quantmill, *words):
    refusal = quantmill(*words, "--target-size", 1, status=1).stderr
    return int(re.search(r"smallest possible size is (\d+) bytes", refusal)[1])


def mapped_floats(quantmill, path):
    """Writable. gguf-py would take far longer over the keys than all else here."""
    tensors = json.loads(quantmill("info", "--json", path).stdout)["tensors"]
    file = np.memmap(path, np.uint8, "r+")
    return {
        t["name"]: np.ndarray(t["shape"], np.float32, file, t["offset"])
        for t in tensors
        if t["type"] == "F32"
    }


def without_padding(name, values, shapes, padded_shapes):
    """A tensor's values in the original's shape, and what that leaves out."""
    (axis,) = np.flatnonzero(np.subtract(values.shape, shapes[name]))
    down = re.sub(r"ffn_(gate_up|gate|up)", "ffn_down", name).replace(".bias", ".weight")
    width, padded_width = shapes[down][-1], padded_shapes[down][-1]
    is_own = np.arange(values.shape[axis]) % padded_width < width
    return values.compress(is_own, axis), values.compress(~is_own, axis)


def assert_padding_is_inert(quantmill, libllama, original, padded, tokens, run="logits"):
    """The padded model, as floats, computes what it does when it is cut back to its old widths."""
    floats, cut = (Path(padded).with_suffix(f".{name}.gguf") for name in ("floats", "cut"))
    quantmill("quantize", "-t", 1, padded, floats, "F32")
    quantmill("quantize", "-t", 1, original, cut, "F32")
    wide, narrow = mapped_floats(quantmill, floats), mapped_floats(quantmill, cut)
    assert wide.keys() == narrow.keys()
    shapes, padded_shapes = ({n: v.shape for n, v in each.items()} for each in (narrow, wide))
    assert shapes != padded_shapes
    for name, values in wide.items():
        own = values
        if values.shape != shapes[name]:
            own, padding = without_padding(name, values, shapes, padded_shapes)
            assert "ffn_down" in name or not padding.any(), f"{name} is not padded with zeros"
        narrow[name][...] = own
    found, wanted = (getattr(libllama, run)(each, tokens, f32_cache=True) for each in (floats, cut))
    error = np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
    floats.unlink()
    cut.unlink()
    assert error < 1e-5, f"the results differ by {error}"
