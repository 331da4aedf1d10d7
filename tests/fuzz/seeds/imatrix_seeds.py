"""Writes a small importance matrix in each format into the folder that is named."""

import struct
import sys
from pathlib import Path


def text(value: bytes, length: str = "Q") -> bytes:
    return struct.pack(f"<{length}", len(value)) + value


def main() -> None:
    folder = Path(sys.argv[1])
    sums = struct.pack("<8f", *range(8))
    entries = [text(name, "i") + struct.pack("<ii", 3, 8) + sums for name in (b"a", b"b")]
    legacy = struct.pack("<i", 2) + b"".join(entries) + struct.pack("<i", 3) + text(b"x.txt", "i")
    (folder / "legacy").write_bytes(legacy)

    header = b"GGUF" + struct.pack("<IQQ", 3, 2, 2)
    header += text(b"imatrix.datasets") + struct.pack("<IIQ", 9, 8, 1) + text(b"x.txt")
    header += text(b"imatrix.chunk_count") + struct.pack("<II", 4, 3)
    header += text(b"a.in_sum2") + struct.pack("<IQQIQ", 2, 4, 2, 0, 0)
    header += text(b"a.counts") + struct.pack("<IQQIQ", 2, 1, 2, 0, 32)
    (folder / "gguf").write_bytes(header + bytes(-len(header) % 32) + sums + sums)


if __name__ == "__main__":
    main()
