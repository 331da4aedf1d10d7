"""Fixtures for the tests that run the built command, llama.cpp and gguf-py.

QUANTMILL_BUILD names the build folder, QUANTMILL_PEER where scripts/build-llama put llama.cpp,
QUANTMILL_OLDEST_PEER the prefix of llama.cpp b9222, and QUANTMILL_SHARED the folder with the test
data that the repository may not hold. A test that needs something absent is skipped. With CI=true
it fails instead, so that CI cannot pass by skipping.
"""

import functools
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from libllama import LibLlama

ROOT = Path(__file__).resolve().parent.parent

# A shell starts background jobs with SIGINT ignored, which the tested programs would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def require(path, what):
    if not path.exists():
        verdict = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        verdict(f"{what} is absent: {path}")
    return path


def folder_from(variable, default):
    return Path(os.environ.get(variable) or default).resolve()


def run_program(program, *args, status=0, env=None, **options):
    """Run a program and return its CompletedProcess, with output as text.

    The test fails unless the exit status is `status`; None accepts any. `env` adds to the
    environment, and other options go to subprocess.run.
    """
    command = [str(word) for word in (program, *args)]
    defaults = {"capture_output": True, "encoding": "utf-8", "errors": "replace", "timeout": 300}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    result = subprocess.run(
        command, env=os.environ | (env or {}), check=False, **defaults | options
    )
    assert status in (None, result.returncode), (
        f"{' '.join(command)} ended with {result.returncode}, not {status}:\n{result.stderr}"
    )
    return result


@pytest.fixture(scope="session")
def run():
    """run(program, *args, status=0, env=None): see run_program."""
    return run_program


@pytest.fixture(scope="session")
def source_dir():
    return ROOT


@pytest.fixture(scope="session")
def data_dir():
    return ROOT / "data"


@pytest.fixture(scope="session")
def build_dir():
    return require(folder_from("QUANTMILL_BUILD", ROOT / "build/dev"), "the build")


@pytest.fixture(scope="session")
def built(build_dir):
    """built("bin/name"): the path of something that the build may have left out."""
    return lambda name: require(build_dir / name, "a part of the build")


@pytest.fixture(scope="session")
def quantmill_path(built):
    return built("bin/quantmill")


@pytest.fixture(scope="session")
def quantmill(quantmill_path):
    """quantmill("info", path, status=0): runs the built command."""
    return functools.partial(run_program, quantmill_path)


def llama_prefix(variable, name):
    cache = folder_from("QUANTMILL_CACHE", Path.home() / ".cache/quantmill")
    prefix = folder_from(variable, cache / name)
    require(prefix / "bin/llama-quantize", name)
    return prefix


@pytest.fixture(scope="session")
def peer_prefix():
    return llama_prefix("QUANTMILL_PEER", "llama.cpp")


@pytest.fixture(scope="session")
def oldest_peer_prefix():
    return llama_prefix("QUANTMILL_OLDEST_PEER", "llama.cpp-b9222")


@pytest.fixture(scope="session")
def peer(peer_prefix):
    """peer("llama-quantize", source, target, "Q4_0", status=0): runs a program of llama.cpp."""

    def run_peer(name, *args, env=None, **options):
        # Its threads spin while they wait, which is very slow when the cores have other work.
        env = {"OMP_WAIT_POLICY": "passive"} | (env or {})
        return run_program(peer_prefix / "bin" / name, *args, env=env, **options)

    return run_peer


@pytest.fixture(scope="session")
def libllama(built):
    """libllama.logits(model, [1, 2, 3]), and more: see tests/support/libllama.py."""
    return LibLlama(built("bin/llama_probe"))


@pytest.fixture(scope="session")
def shared_data():
    """shared_data("text/evaluation.txt"): the path of a file that the repository may not hold."""
    folder = folder_from("QUANTMILL_SHARED", ROOT.parent / "shared") / "data"
    return lambda name: require(folder / name, "test data")


@pytest.fixture(scope="session")
def skeleton(tmp_path_factory):
    """skeleton("tiny-llama", "--random", "--tokenizer"): a model from make_skeleton.py.

    Each is made once and shared by all tests, so copy it before changing it. Its all-ones
    importance matrix is `model.with_suffix(".imatrix.gguf")`.
    """

    @functools.cache
    def make(shape, *flags):
        model = tmp_path_factory.mktemp("skeleton") / f"{shape}.gguf"
        script = ROOT / "tests/generators/make_skeleton.py"
        imatrix = model.with_suffix(".imatrix.gguf")
        run_program(sys.executable, script, shape, model, "--imatrix", imatrix, *flags)
        return model

    return make


@pytest.fixture(scope="session")
def odd_files(tmp_path_factory):
    """The folder that make_odd_files.py writes, with its cases.tsv. All tests share it."""
    folder = tmp_path_factory.mktemp("odd")
    run_program(sys.executable, ROOT / "tests/generators/make_odd_files.py", folder)
    return folder
