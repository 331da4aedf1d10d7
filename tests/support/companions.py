"""Calibrations written and read with NumPy alone, as docs/calibration.md describes them.

Run as a program, it writes the pair of data/imatrix/ that has only what release 0.1.0 wrote.
"""

import sys
from pathlib import Path

import numpy as np
from model_files import keys_of, tensors_of, write_model

NAME = "blk.0.attn_q.weight"


def correlated_inputs(seed, tokens, columns):
    """Rows of which most lies in a few directions, and which the seed alone decides."""
    generator = np.random.RandomState(seed)
    directions = generator.standard_normal((8, columns))
    rows = generator.standard_normal((tokens, 8)) @ directions
    return (rows + 0.3 * generator.standard_normal(rows.shape)) * np.linspace(1, 3, columns)


def carry_places(size):
    """The rows and columns of R that a panel stores, in their order: strips of 16 columns."""
    places = [(i, j + k) for j in range(0, size, 16) for i in range(j + 16) for k in range(16)]
    return tuple(np.transpose(places))


def columns_in(order):
    return (np.asarray(order)[:, None] * 32 + np.arange(32)).ravel()


def write_calibration(path, inputs, width=4096, *, in_blocks=True, medians=None):
    """One entry, NAME, damped by `medians` or as in release 0.1.0. Returns its damped moments.

    Rows that 256 does not divide need not be rounded `in_blocks` of that many.
    """
    tokens, columns = inputs.shape
    moments = np.zeros((columns, columns))
    orders, pivots, carry = [], [], []
    for first in range(0, columns, width):
        panel = inputs[:, first : first + width]
        size = panel.shape[1]
        squares = np.square(panel).sum(axis=0)
        damping = (medians or 0.2 + 0.6 * size / tokens) * np.median(squares)
        damped = panel.T @ panel + damping * np.eye(size)
        moments[first : first + size, first : first + size] = damped
        sizes = squares.reshape(-1, 32).sum(axis=1)
        order = np.lexsort((-sizes, np.arange(len(sizes)) // 8 * in_blocks))
        by_rounding = np.ix_(columns_in(order), columns_in(order))
        upper = np.linalg.cholesky(np.linalg.inv(damped[by_rounding] / damping)).T
        root = np.linalg.inv(upper)
        eights = np.arange(size) // 8
        joint = np.square(root * (eights[:, None] == eights)).sum(axis=1)
        orders.append(order)
        pivots.append([np.square(np.diag(root)), joint])
        carry.append((upper / np.diag(upper)[:, None])[carry_places(size)])

    pair = {"quantmill.feedback.id": ("UINT64", 1)}
    keys = {"imatrix.datasets": ["text.txt"], "imatrix.chunk_count": 1}
    keys |= {"general.type": "imatrix", "imatrix.chunk_size": tokens}
    entry = {"in_sum2": [np.square(inputs).sum(axis=0)], "counts": [[tokens]]}
    write_model(path, {f"{NAME}.{k}": np.float32(v) for k, v in entry.items()}, keys | pair)
    keys = {
        "general.type": "imatrix-feedback",
        "quantmill.feedback.version": 1,
        "quantmill.feedback.weights": [NAME],
        "quantmill.feedback.inputs": [0],
    }
    tensors = {
        "0.0.order": np.int32(np.concatenate(orders)),
        "0.0.pivots": np.float32(np.concatenate(pivots, axis=1)),
        "0.0.carry": np.float32(np.concatenate(carry)),
        "0.widths": np.int32([width]),
    }
    write_model(Path(path).with_suffix(".feedback.gguf"), tensors, keys | pair)
    return moments


def damped_moments(path, name=NAME, matrix=0):
    """What the factors of a matrix stand for, with each panel in units of its damping."""
    companion = Path(path).with_suffix(".feedback.gguf")
    keys, tensors = keys_of(companion), tensors_of(companion)
    weights, inputs = (keys[f"quantmill.feedback.{key}"][1] for key in ("weights", "inputs"))
    number = inputs[weights.index(name)]
    width = int(tensors[f"{number}.widths"].data[matrix])
    order, pivots, carry = (
        tensors[f"{number}.{matrix}.{p}"].data for p in ("order", "pivots", "carry")
    )
    moments = np.zeros((pivots.shape[1],) * 2)
    for first in range(0, len(moments), width):
        columns = first + columns_in(order[first // 32 : (first + width) // 32])
        places = carry_places(len(columns))
        factor = np.zeros((len(columns),) * 2)
        factor[places], carry = carry[: len(places[0])], carry[len(places[0]) :]
        root = np.linalg.inv(np.triu(factor))
        moments[np.ix_(columns, columns)] = root * pivots[0, first : first + width] @ root.T
    return moments


if __name__ == "__main__":
    write_calibration(sys.argv[1], correlated_inputs(0, 4096, 64))
