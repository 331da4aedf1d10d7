"""The build with libc++ and plain POSIX, on pages of 16 KiB. `.ci/run posix` runs this."""

import functools

import pytest


@pytest.fixture
def posix(source_dir):
    return source_dir / "build/posix"


@pytest.fixture
def on_large_pages(run, posix):
    call = functools.partial(run, env={"LD_PRELOAD": str(posix / "lib/liblarge_pages.so")})
    assert call("python3", "-c", "import os; print(os.sysconf('SC_PAGESIZE'))").stdout == "16384\n"
    return call


def test_jobs_give_the_bytes_of_the_ordinary_build(run, posix, on_large_pages, compare_jobs):
    program = posix / "bin/quantmill"
    assert "libc++.so" in run("objdump", "-p", program).stdout
    compare_jobs(functools.partial(on_large_pages, program))


@pytest.mark.parametrize("layer", ["tensor", "gguf"])
def test_the_loader_passes_its_tests(posix, on_large_pages, layer):
    # That test reads /proc/self/pagemap, which counts the real pages.
    on_large_pages(posix / f"tests/{layer}/{layer}_test", "--gtest_filter=-Pages.AreTouchedOnly*")
