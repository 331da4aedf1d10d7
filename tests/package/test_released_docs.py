"""The code in the docs of the last release compiles and runs against an installed copy."""

import shutil
import sys

import numpy as np
import pytest
from model_files import keys_of, relative_error, tensors_of, types_of, values_of

SHOW_ROW = """
  const auto bytes = row.bytes();
  fwrite(bytes.data(), 1, bytes.size(), fopen("row", "wb"));"""

# What a reader would write around each block: its headers, the lines before it, and those after.
SETTINGS = {
    "readme.cpp": ("<quantmill/gguf/model.h>", "", SHOW_ROW),
    "library.cpp": ("", "", SHOW_ROW + 'printf("%d", layers);'),
    "library-c.c": ("", "float row[256];", 'fwrite(row, sizeof row, 1, fopen("row", "wb"));'),
    "commands.cpp": ("", "", ""),
    "formats.cpp": (
        "<quantmill/gguf/model.h> <vector>",
        """const auto model = quantmill::Model::open("llama.gguf");
           const quantmill::Tensor tensor = model.at("token_embd.weight").tensor();
           const std::vector<float> columns(256, 1);
           std::vector<std::byte> buffer(4 * 256 * sizeof(float));""",
        'fwrite(buffer.data(), 1, buffer.size(), fopen("rows", "wb"));',
    ),
    "headers.cpp": ("", "", ""),
}

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(released C CXX)
find_package(quantmill REQUIRED COMPONENTS tools)
foreach(source IN LISTS SOURCES)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE quantmill::tools quantmill::quantmill)
endforeach()
"""


def program_of(block, headers, before, after):
    lines = block.splitlines()
    includes = [line for line in lines if line.startswith("#include")]
    includes += [f"#include {header}" for header in (*headers.split(), "<stdio.h>")]
    body = [line for line in lines if not line.startswith("#include")]
    return "\n".join([*includes, "int main(void) {", before, *body, after, "}\n"])


@pytest.fixture(scope="module")
def programs(run, prefix, released, compilers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    (folder / "CMakeLists.txt").write_text(PROJECT)
    for file, setting in SETTINGS.items():
        (folder / file).write_text(program_of(released[file.partition(".")[0]], *setting))
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DSOURCES={';'.join(SETTINGS)}"]
    run("cmake", "-S", folder, "-B", folder, "-G", "Ninja", *compilers, *options)
    return folder


@pytest.fixture
def run_block(run, programs):
    def build_and_run(name):
        built = run("cmake", "--build", programs, "--target", name, status=None)
        assert built.returncode == 0, built.stdout
        return run(programs / name)

    return build_and_run


@pytest.fixture
def embedding(quantmill, skeleton, data_dir, tmp_path, monkeypatch):
    """The stored embedding of a model that lies here under every name that the docs use."""
    monkeypatch.chdir(tmp_path)
    model = skeleton("tiny-llama", "--random", "--tokenizer")
    for name in ("llama.gguf", "model.gguf"):
        shutil.copy(model, name)
    shutil.copy(data_dir / "imatrix/tiny-llama.imatrix.dat", "model.imatrix")
    quantmill("split", "--split-max-tensors", 7, model, "llama")
    return tensors_of(model)["token_embd.weight"]


@pytest.mark.parametrize(("block", "printed"), [("readme", ""), ("library", "2")])
def test_cpp_views_a_row(run_block, embedding, tmp_path, block, printed):
    assert run_block(block).stdout == printed
    assert (tmp_path / "row").read_bytes() == embedding.data[42].tobytes()


def test_c_decodes_a_row(run_block, embedding):
    assert run_block("library-c").stderr == ""
    np.testing.assert_array_equal(np.fromfile("row", np.float32), values_of(embedding)[42])


def test_cpp_converts_a_tensor(run_block, embedding):
    run_block("formats")
    rows = np.fromfile("rows", np.float32).reshape(4, 256)
    assert 0.01 < relative_error(rows, values_of(embedding)[8:12]) < 0.1


@pytest.mark.usefixtures("embedding")
def test_cpp_quantizes_a_model(run_block):
    run_block("commands")
    assert types_of("model-Q4_K_M.gguf")["blk.0.attn_q.weight"] == "Q4_K"
    assert keys_of("model-Q4_K_M.gguf")["quantize.imatrix.file"][1] == "model.imatrix"


def test_the_named_headers_and_functions_are_there(run_block):
    assert run_block("headers").returncode == 0


def test_python_edits_and_quantizes_a_model(run, built, released, data_dir, tmp_path):
    (tmp_path / "data").symlink_to(data_dir)
    env = {"PYTHONPATH": str(built("python/quantmill").parent)}
    run(sys.executable, "-c", released["python"], env=env, cwd=tmp_path)
    assert keys_of(tmp_path / "edited.gguf")["general.name"][1] == "edited"
    assert types_of(tmp_path / "edited.gguf")["token_embd.weight"] == "Q4_K"
    assert "Q4_K" in types_of(tmp_path / "small.gguf").values()
