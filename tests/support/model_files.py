"""Small models written, and outputs read, by gguf-py."""

import math
import os
import zlib

import gguf
import numpy as np

Type = gguf.GGMLQuantizationType


def weights(name, *shape, deviation=0.02, dtype=np.float16):
    """Random values that depend only on the name and the shape."""
    generator = np.random.default_rng(zlib.crc32(name.encode()))
    return (generator.standard_normal(shape, np.float32) * deviation).astype(dtype)


def layers(count, *kinds, shape=(8, 256)):
    names = [f"blk.{layer}.{kind}.weight" for layer in range(count) for kind in kinds]
    return {name: weights(name, *shape) for name in names}


def write_model(path, tensors, keys=None, arch="llama", alignment=None):
    """A tensor is an array, or (type, its blocks as rows of bytes). Integer keys become u32."""
    writer = gguf.GGUFWriter(path, arch)
    if alignment:
        writer.add_custom_alignment(alignment)
    for key, value in (keys or {}).items():
        if isinstance(value, tuple):
            writer.add_key_value(key, value[1], gguf.GGUFValueType[value[0]])
        elif type(value) is int:
            writer.add_uint32(key, value)
        else:
            writer.add_key_value(key, value, gguf.GGUFValueType.get_type(value))
    for name, tensor in tensors.items():
        raw_type, data = tensor if isinstance(tensor, tuple) else (None, tensor)
        writer.add_tensor(name, data, raw_dtype=raw_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def write_sparse(path, shapes, dtype=np.float16):
    """A model of zeros that take no disk space. Each tensor must be a multiple of 32 bytes."""
    writer = gguf.GGUFWriter(path, "llama")
    sizes = {name: math.prod(shape) * np.dtype(dtype).itemsize for name, shape in shapes.items()}
    for name, shape in shapes.items():
        writer.add_tensor_info(name, shape, np.dtype(dtype), sizes[name])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()
    os.truncate(path, math.ceil(path.stat().st_size / 32) * 32 + sum(sizes.values()))
    return path


def write_imatrix(path, entries, dataset="text.txt", tokens=1):
    """An entry is its weights, with a row for each expert. So may `tokens` have."""
    tensors = {}
    for name, values in entries.items():
        sums = np.atleast_2d(np.asarray(values, np.float32))
        counts = np.full((len(sums), 1), np.reshape(tokens, (-1, 1)), np.float32)
        tensors[f"{name}.in_sum2"] = sums * counts
        tensors[f"{name}.counts"] = counts
    keys = {"imatrix.datasets": [dataset], "imatrix.chunk_count": 1, "imatrix.chunk_size": 1}
    return write_model(path, tensors, keys)


def keys_of(path):
    """Each key's (type, value), in the file's order."""
    fields = gguf.GGUFReader(path).fields.items()
    return {k: (f.types[-1].name, f.contents()) for k, f in fields if not k.startswith("GGUF.")}


def tensors_of(path):
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def types_of(path):
    return {name: tensor.tensor_type.name for name, tensor in tensors_of(path).items()}


def values_of(tensor):
    return gguf.quants.dequantize(tensor.data, tensor.tensor_type)


def relative_error(values, original):
    return np.linalg.norm(values - original) / np.linalg.norm(original.astype(np.float32))


def contents(folder):
    """The bytes of each file, and None for anything else, by name."""
    return {p.name: p.read_bytes() if p.is_file() else None for p in sorted(folder.iterdir())}
