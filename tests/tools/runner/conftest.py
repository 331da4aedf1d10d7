import json
import shutil
from pathlib import Path

import pytest

ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


@pytest.fixture(scope="session")
def run_eval(quantmill, built):
    """run_eval(base, *files_and_flags, status=0): `quantmill eval` with chunks of 64 tokens."""
    built("bin/quantmill-calibrate")

    def run(*arguments, env=None, **options):
        env = ONE_THREAD | (env or {})
        return quantmill("eval", "-c", 64, *arguments, env=env, **options)

    return run


@pytest.fixture(scope="session")
def evaluation(run_eval):
    """evaluation(base, *files_and_flags): its JSON."""
    return lambda *arguments, **options: json.loads(
        run_eval(*arguments, "--json", **options).stdout
    )


@pytest.fixture(scope="session")
def calibrate(quantmill, built, peer_prefix):
    """calibrate(model, text or None, output, *flags), with chunks of 64 tokens on one thread."""
    built("bin/quantmill-calibrate")

    def run(model, text, output, *flags, env=None, status=0):
        texts = [] if text is None else [text]
        arguments = [model, *texts, "-o", output, "-c", 64, "-t", 1, *flags]
        return quantmill("calibrate", *arguments, env=ONE_THREAD | (env or {}), status=status)

    return run


@pytest.fixture(scope="session")
def text(source_dir):
    return source_dir / "LICENSE"


@pytest.fixture(scope="session")
def calibrated_llama(calibrate, llama, text, tmp_path_factory):
    output = tmp_path_factory.mktemp("calibration") / "llama.gguf"
    calibrate(llama, text, output)
    return output


@pytest.fixture
def imatrix(calibrated_llama):
    """A copy of both files, which the test may damage."""
    shutil.copy(calibrated_llama, "c.gguf")
    shutil.copy(calibrated_llama.with_suffix(".feedback.gguf"), "c.feedback.gguf")
    return Path("c.gguf")
