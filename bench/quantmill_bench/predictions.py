"""KLD from the predictions that `llama-perplexity --kl-divergence-base` saves.

The figure that it prints is the same, but after a short run it often exits before printing it.
"""

import random
import struct
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def random_text() -> str:
    """A text for models with random weights and a vocabulary of bytes, in which no token is common.

    In real text a space is three tokens, and those are half of all. KLD would then mostly tell how
    rounding happened to treat these three, and differ by 30% between equally good files.
    """
    letters = [*range(0x21, 0x7F)] * 10 + [*range(0xA1, 0x800, 3)]
    return "".join(map(chr, random.Random(0).choices(letters, k=4096)))


def log_probabilities(path: Path) -> NDArray[np.float64]:
    """A row for each judged token. The file has a scale, an offset and 16-bit codes for each."""
    data = path.read_bytes()
    context, vocabulary, chunks = struct.unpack_from("<3i", data, len(b"_logits_"))
    row = np.dtype(
        [("scale", "<f4"), ("least", "<f4"), ("codes", "<u2", (vocabulary + 1) // 2 * 2)]
    )
    rows = np.frombuffer(data, row, offset=20 + 4 * context * chunks)
    codes = rows["codes"][:, :vocabulary].astype(np.float64)
    return np.asarray(codes * rows["scale"][:, None] + rows["least"][:, None])


def mean_kld(base: Path, other: Path) -> float:
    original = log_probabilities(base)
    return float((np.exp(original) * (original - log_probabilities(other))).sum(axis=1).mean())
