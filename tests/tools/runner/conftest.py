import json

import pytest


@pytest.fixture(scope="session")
def run_eval(quantmill, built):
    """run_eval(base, *files_and_flags, status=0): `quantmill eval` with chunks of 64 tokens."""
    built("bin/quantmill-calibrate")

    def run(*arguments, env=None, **options):
        env = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"} | (env or {})
        return quantmill("eval", "-c", 64, *arguments, env=env, **options)

    return run


@pytest.fixture(scope="session")
def evaluation(run_eval):
    """evaluation(base, *files_and_flags): its JSON."""
    return lambda *arguments, **options: json.loads(
        run_eval(*arguments, "--json", **options).stdout
    )
