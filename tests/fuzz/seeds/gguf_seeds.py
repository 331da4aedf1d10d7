"""Write GGUF files of a few hundred bytes, in each version and byte order, into a folder."""

import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "generators"))

from make_odd_files import Array, Entry, Kind, Model, Tensor, Type, encode, split

NESTED = Array(Kind.ARRAY, [Array(Kind.I32, [1, 2]), Array(Kind.STRING, ["x"])])
MODEL = Model(
    (
        Entry("general.architecture", Kind.STRING, "a"),
        Entry("a.block_count", Kind.U32, 1),
        Entry("tokens", Kind.ARRAY, Array(Kind.STRING, ["", "b", "cd"])),
        Entry("flags", Kind.ARRAY, Array(Kind.BOOL, [True, False])),
        Entry("nested", Kind.ARRAY, NESTED),
    ),
    (
        Tensor("scalar", (), Type.F32, bytes(range(4))),
        Tensor("blk.0.matrix", (2, 3), Type.F16, bytes(range(12))),
        Tensor("blocks", (32,), Type.Q8_0, bytes(range(34))),
    ),
)
SETS = {
    "plain": [MODEL],
    "v1": [replace(MODEL, version=1)],
    "big-endian": [replace(MODEL, big_endian=True)],
    "aligned": [replace(MODEL.with_alignment(8), gap=8, reverse_data=True)],
    "shards": split(MODEL, 2),
}

for name, shards in SETS.items():
    content = b"<shard>".join(encode(shard).content for shard in shards)
    Path(sys.argv[1], name).write_bytes(content)
