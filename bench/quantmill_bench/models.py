"""The benchmark's models and texts, and the verdict on a quantized file."""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import gguf

from .cache import cached_file, cached_result, cached_results, key
from .programs import (
    CACHE,
    QUANTMILL,
    ROOT,
    BenchError,
    Command,
    judge,
    log,
    peer,
    peer_version,
    run,
)
from .report import Row
from .sources import SOURCES, downloaded

CONTEXT = 512
TEXTS = ("prose", "code")

# Runs are spread over the cores as whole processes, which is faster than llama.cpp's threads.
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
INFERENCE: Command = ("-c", CONTEXT, "-t", 1, "--fit", "off")


def infer(program: str, *args: str | int | Path) -> str:
    result = run([judge(program), *INFERENCE, *args], ONE_THREAD)
    return result.stdout + result.stderr


def skeleton(shape: str, layers: int | None = None, flags: Sequence[str] = ()) -> tuple[Path, Path]:
    """A model of this shape with random weights, and an importance matrix for it."""
    script = ROOT / "tests/generators/make_skeleton.py"
    depth: Command = ["--layers", layers] if layers else []

    def make(path: Path) -> None:
        imatrix = path.with_suffix(".imatrix.gguf")
        run([sys.executable, script, shape, path, "--random", "--imatrix", imatrix, *depth, *flags])

    name = (f"{shape}-{layers}-layers" if layers else shape) + "".join(flags)
    model = cached_file(f"models/{name}.gguf", [script, script.with_name("shapes.json")], make)
    return model, model.with_suffix(".imatrix.gguf")


def source_code() -> Path:
    """A text of another kind that is the same everywhere: source files of the pinned gguf."""
    package = Path(gguf.__file__).parent
    files = [package / name for name in ("gguf_reader.py", "lazy.py", "vocab.py")]
    return cached_file(
        "models/code.txt",
        files,
        lambda path: path.write_bytes(b"".join(file.read_bytes() for file in files)),
    )


def repeated_sentence() -> Path:
    """The worst text to calibrate on."""
    text = "The quick brown fox jumps over the lazy dog. " * 10_000
    return cached_file("models/repeated.txt", [text], lambda path: path.write_text(text))


def runner_sources(*folders: str) -> list[Path]:
    return sorted(file for name in folders for file in (ROOT / "tools/runner/src" / name).iterdir())


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("real models")
    group.add_argument("--models", nargs="+", choices=SOURCES, help="use only these models")
    group.add_argument(
        "--texts",
        type=Path,
        metavar="FOLDER",
        help="the folder with calibration.txt and evaluation.txt (default: texts/ in the cache)",
    )
    group.add_argument(
        "--chunks", type=int, metavar="N", help="evaluate N chunks of 512 tokens (default: 16)"
    )
    group.add_argument(
        "--calibration-chunks", type=int, default=32, metavar="N", help="default: 32"
    )


@dataclass(frozen=True)
class RealModel:
    name: str
    texts: Path
    chunks: int
    calibration_chunks: int

    @property
    def folder(self) -> Path:
        return downloaded(SOURCES[self.name].repository)

    @property
    def path(self) -> Path:
        """The 16-bit model. Each build converts it again, and equal bytes keep their results."""
        source = SOURCES[self.name]
        return cached_file(
            f"models/{self.name}.gguf",
            [source.repository, source.floats, QUANTMILL],
            lambda path: run([QUANTMILL, "quantize", self.folder, path, source.floats]),
        )

    @property
    def weights(self) -> int:
        def count() -> dict[str, int]:
            tensors = gguf.GGUFReader(self.path).tensors
            return {"weights": sum(int(tensor.n_elements) for tensor in tensors)}

        return int(cached_result(["weights", self.path], count)["weights"])

    @property
    def title(self) -> str:
        return f"{self.name}, {self.weights / 1e6:.0f} million weights"

    def text(self, name: str) -> Path:
        """The text for "calibration", or one of TEXTS."""
        if name == "code":
            return source_code()
        path = self.texts / ("evaluation.txt" if name == "prose" else "calibration.txt")
        if not path.exists():
            raise BenchError(f"{path} is missing; docs/benchmark.md says how to get the texts")
        return path

    def imatrix_arguments(self) -> Command:
        text: Command = ["-f", self.text("calibration"), "--chunks", self.calibration_chunks]
        return ["-m", self.path, *text, "--process-output", "--no-ppl"]

    def imatrix(self) -> Path:
        arguments = self.imatrix_arguments()
        return cached_file(
            f"models/{self.name}.imatrix.gguf",
            [peer_version(), *arguments],
            lambda path: infer("llama-imatrix", *arguments, "-o", path),
        )

    def calibrate_arguments(self, texts: str = "text") -> Command:
        """`texts` is "own" for none, "text" or "text-only" for prose, or "repeated"."""
        given: dict[str, Callable[[], Command]] = {
            "own": lambda: [],
            "text": lambda: [self.text("calibration")],
            "text-only": lambda: [self.text("calibration"), "--text-only"],
            "repeated": lambda: [repeated_sentence()],
        }
        limits: Command = ["-c", CONTEXT, "--chunks", self.calibration_chunks]
        return ["calibrate", self.path, *given[texts](), *limits]

    def calibration(self, texts: str, width: int | None = None) -> Path:
        narrower: Command = ["--width", width] if width else []
        arguments = [*self.calibrate_arguments(texts), *narrower]
        # The program itself changes with every kernel, so the sources of its method stand for it.
        sources = runner_sources("calibration", "corpus", "factoring", "stages")
        return cached_file(
            f"models/{self.name}.{texts}{width or ''}.gguf",
            [peer_version(), *sources, *arguments],
            lambda path: run([QUANTMILL, *arguments, "-o", path]),
        )

    def own_imatrix(self) -> Path:
        """A plain imatrix of the same own text as the calibration has."""
        arguments = [*self.calibrate_arguments("own"), "--imatrix-only"]
        return cached_file(
            f"models/{self.name}.own-plain.gguf",
            [peer_version(), *runner_sources("corpus"), *arguments],
            lambda path: run([QUANTMILL, *arguments, "-o", path]),
        )

    def judged(self, files: Sequence[Path], text: str) -> list[Row]:
        """What `quantmill eval` says of each file. Equal bytes are judged only once."""
        flags: Command = ["--text", self.text(text), "-c", CONTEXT, "--chunks", self.chunks]

        def evaluate(places: list[int]) -> list[Row]:
            log(f"judging {len(places)} files of {self.name} on {text}")
            command = [QUANTMILL, "eval", "--json", self.path, *(files[i] for i in places), *flags]
            result = json.loads(run(command).stdout)
            perplexity = result["base"]["perplexity"]
            if text == "prose" and perplexity > SOURCES[self.name].perplexity_limit:
                raise BenchError(f"{self.name} is badly converted: its perplexity is {perplexity}")
            return list(result["files"])

        recipes = [["eval", peer_version(), self.path, file, *flags] for file in files]
        return cached_results(recipes, evaluate)

    def perplexity(self, text: str) -> float:
        return float(self.judged([self.path], text)[0]["perplexity"])

    def quantized_by_peer(self, preset: str, flags: Command = ()) -> Path:
        arguments = [*flags, self.path]
        return cached_file(
            f"quantized/{self.name}.{preset}.{key(arguments)[:12]}.gguf",
            [peer_version()],
            lambda path: run([peer("llama-quantize"), *arguments, path, preset, 1]),
        )


def chosen_models(
    options: argparse.Namespace, default: tuple[str, ...] = ("smollm2", "pythia"), chunks: int = 16
) -> list[RealModel]:
    texts = options.texts or CACHE / "texts"
    counts = options.chunks or chunks, options.calibration_chunks
    return [RealModel(name, texts, *counts) for name in options.models or default]
