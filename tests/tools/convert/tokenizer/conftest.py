"""Fixtures that convert a tiny checkpoint for the sake of its tokenizer and its card."""

from dataclasses import dataclass
from pathlib import Path

import pytest
from model_files import keys_of
from vocabularies import write_folder


@dataclass
class Converted:
    path: Path
    log: str

    def keys(self, prefix="tokenizer.ggml."):
        keys = keys_of(self.path).items()
        return {k.removeprefix(prefix): value for k, (_, value) in keys if k.startswith(prefix)}


@pytest.fixture
def convert(quantmill, tmp_path):
    """convert(files, *flags, folder="model", **options of write_folder)"""

    def run(files, *flags, folder="model", **options):
        source = write_folder(tmp_path / folder, files, **options)
        output = tmp_path / "out.gguf"
        output.unlink(missing_ok=True)
        return Converted(output, quantmill("quantize", source, output, "F16", *flags).stderr)

    return run


@pytest.fixture
def refused_folder(refused, tmp_path):
    """refused_folder("cause", files, **options of write_folder)"""

    def check(cause, files, **options):
        source = write_folder(tmp_path / "model", files, **options)
        refused(cause, "quantize", source, "out.gguf", "F16")

    return check


@pytest.fixture
def same_ids(libllama):
    """same_ids(converted, lines, judge): llama.cpp gives the ids that judge(lines) does."""

    def check(converted, lines, judge):
        assert len(lines) >= 250
        ours = libllama.tokenize(converted.path, lines, add_special=True, parse_special=True)
        wrong = [line for line, a, b in zip(lines, ours, judge(lines), strict=True) if a != b]
        assert not wrong, f"{len(wrong)} lines differ, such as {sorted(wrong, key=len)[:8]}"

    return check
