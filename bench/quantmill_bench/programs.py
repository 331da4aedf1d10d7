"""Where the programs under test are, and how they are run and timed."""

import functools
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | int | Path]

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("QUANTMILL_CACHE") or Path.home() / ".cache/quantmill").resolve()
BUILD = Path(os.environ.get("QUANTMILL_BUILD") or ROOT / "build/dev").resolve()
PEER = Path(os.environ.get("QUANTMILL_PEER") or CACHE / "llama.cpp").resolve()

QUANTMILL = BUILD / "bin/quantmill"


class BenchError(Exception):
    """A failure that is explained in full by its message."""


def peer(program: str) -> Path:
    return PEER / "bin" / program


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(command: Command, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Run a program quietly. A failure raises BenchError with the end of what it printed."""
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        env={**os.environ, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if result.returncode != 0:
        tail = "\n".join((result.stdout + result.stderr).splitlines()[-12:])
        raise BenchError(f"{shlex.join(words)} ended with status {result.returncode}:\n{tail}")
    return result


@functools.cache
def peer_version() -> str:
    """The version that every ratio and every cached result is against."""
    printed = run([peer("llama-perplexity"), "--version"])
    found = re.search(r"^version: (.+)", printed.stdout + printed.stderr, re.MULTILINE)
    if not found:
        raise BenchError(f"the llama.cpp in {PEER} does not tell its version")
    return found[1].removesuffix(" (build 0, commit unknown)")


@functools.cache
def judge(program: str) -> Path:
    """A program of the peer that runs models, if it runs them as a user's CPU generates text."""
    printed = run([peer("llama-perplexity"), "--list-devices"])
    _, _, listing = (printed.stdout + printed.stderr).partition("Available devices:")
    if devices := re.findall(r"^ +(\w+): ", listing, re.MULTILINE):
        raise BenchError(
            f"the llama.cpp in {PEER} cannot judge quality, since it computes with {devices[0]}, "
            "which does not round inputs as its CPU kernels do; build one with scripts/build-llama"
        )
    return peer(program)


@dataclass(frozen=True, order=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


def timed(command: Command, env: Mapping[str, str] | None = None) -> Cost:
    """Run a program, after earlier writes have reached the disk."""
    os.sync()
    # A child's peak memory starts at its parent's, so the small GNU time has to be the parent.
    with tempfile.NamedTemporaryFile("r") as usage:
        start = time.perf_counter()
        run(["/usr/bin/time", "-o", usage.name, "-f", "%U %S %M", *command], env)
        wall = time.perf_counter() - start
        user, system, kibibytes = usage.read().split()
    return Cost(wall, float(user) + float(system), int(kibibytes) * 1024)
