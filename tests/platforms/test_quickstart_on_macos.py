"""The quick start's part for macOS, with stand-ins for Homebrew and CMake that note their words."""

import os
import shutil

import pytest

STAND_INS = {
    "brew": """
case $1 in
  list) test -e "$HOME/installed" ;;
  install) echo "brew $*" >>"$HOME/calls"; touch "$HOME/installed" ;;
  --prefix) echo /opt/homebrew ;;
esac""",
    "cmake": 'echo "cmake $*" >>"$HOME/calls"',
}


@pytest.fixture
def quickstart(run, source_dir, data_dir, quantmill_path, tmp_path):
    """quickstart(*flags): runs a copy of the script as if on a Mac, for its calls and errors."""
    shutil.copytree(source_dir / "scripts", tmp_path / "scripts")
    (tmp_path / "build/release/bin").mkdir(parents=True)
    (tmp_path / "build/release/bin/quantmill").symlink_to(quantmill_path)
    folder = tmp_path / "path"
    folder.mkdir()
    for name, text in STAND_INS.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    # A Mac has neither apt nor nproc.
    for name in ("basename", "bash", "dirname", "getconf", "touch"):
        (folder / name).symlink_to(shutil.which(name))
    env = {"OSTYPE": "darwin24", "HOME": os.fspath(tmp_path), "PATH": os.fspath(folder)}
    env["QUANTMILL_CONFIGURATION"] = "release"

    def start(*flags, status=0):
        (tmp_path / "calls").write_text("")
        script = tmp_path / "scripts/quickstart"
        result = run(script, *flags, data_dir / "sample.gguf", env=env, status=status)
        return (tmp_path / "calls").read_text().splitlines(), result.stderr

    return start


def test_it_installs_with_homebrew_once(quickstart, tmp_path):
    (install, configure, build), _ = quickstart()
    assert install.startswith("brew install")
    assert {"cmake", "libomp", "ninja", "re2"} <= set(install.split())
    assert configure.endswith("--preset release")
    assert "--target quantmill_command" in build
    assert (tmp_path / "build/sample-Q4_K_M.gguf").exists()
    assert quickstart()[0] == [configure, build]


def test_the_runner_takes_llama_cpp_from_homebrew(quickstart):
    (_, install, configure, build), _ = quickstart("--runner")
    assert install.endswith("llama.cpp openblas")
    assert configure.endswith("-DQUANTMILL_LLAMA_PREFIX=/opt/homebrew")
    assert "quantmill_calibrate_program" in build


def test_it_says_so_if_homebrew_is_missing(quickstart, tmp_path):
    (tmp_path / "path/brew").unlink()
    calls, message = quickstart(status=1)
    assert not calls
    assert "this needs Homebrew" in message
