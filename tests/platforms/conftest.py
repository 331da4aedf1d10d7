"""What each build for another system or library is held to."""

import shutil
from pathlib import Path

import pytest
from checkpoints import write_checkpoint
from model_files import contents

FOLDER = "Модели/模型 文件"
JOBS = [
    ["quantize", "Исходная.gguf", f"../../{FOLDER}/量化.gguf", "Q4_K_M"],
    ["quantize", "Исходная.gguf", "iq.gguf", "IQ3_S", "--tensor-type", "^(?!.*attn).*up=Q5_1"],
    ["quantize", "Исходная.gguf", "размер.gguf", "--target-bpw", "5.5"],
    ["quantize", "Папка", "转换.gguf", "Q8_0"],
    ["split", "--split-max-tensors", "10", "量化.gguf", "Часть"],
    ["merge", "Часть-00001-of-00003.gguf", "合并.gguf"],
    ["meta", "set", "合并.gguf", "general.name", 'Имя "名字" \\'],
    ["meta", "set", "Часть-00001-of-00003.gguf", "general.name", "/x"],
    ["split", "--split-max-tensors", "10", "量化.gguf", "Часть"],
]
REPORTS = [
    ["meta", "get", "合并.gguf", "general.name"],
    ["hash", "--all", "量化.gguf"],
    ["hash", "--uuid", "量化.gguf"],
    ["info", "--json", "转换.gguf"],
]


@pytest.fixture
def in_foreign_folder(tmp_path, monkeypatch):
    (tmp_path / FOLDER).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / FOLDER)


@pytest.fixture
def compare_jobs(quantmill, data_dir, in_foreign_folder):
    """compare_jobs(program): it must write and print the bytes that the ordinary build does."""

    def results_of(program):
        shutil.copy(data_dir / "sample.gguf", "Исходная.gguf")
        write_checkpoint("Папка", "llama-wide", shards=2)
        for job in JOBS:
            program(*job)
        printed = [program(*words, encoding=None, errors=None).stdout for words in REPORTS]
        written = contents(Path())
        for path in Path().iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return written, printed

    def compare(program):
        (expected, expected_printed), (written, printed) = map(results_of, (quantmill, program))
        assert sorted(written) == sorted(expected)
        assert [name for name in expected if written[name] != expected[name]] == []
        assert printed == expected_printed

    return compare
