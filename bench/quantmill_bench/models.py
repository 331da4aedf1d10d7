"""The benchmark's models and texts, and llama.cpp's verdict on a quantized file."""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import gguf

from .cache import cached_file, cached_result, key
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
from .sources import SOURCES, downloaded

CONTEXT = 512
TEXTS = ("prose", "code")

# Runs are spread over the cores as whole processes, which is faster than llama.cpp's threads.
ONE_THREAD = {"OMP_NUM_THREADS": "1"}
INFERENCE: Command = ("-c", CONTEXT, "-t", 1, "--fit", "off")


def infer(program: str, *args: str | int | Path) -> str:
    result = run([judge(program), *INFERENCE, *args], ONE_THREAD)
    return result.stdout + result.stderr


def perplexity_figure(label: str, *args: str | int | Path) -> float:
    """The number that llama-perplexity prints after a label."""
    # On a busy machine it may exit before its logging thread has written the last lines.
    for _ in range(5):
        printed = infer("llama-perplexity", *args)
        if found := re.search(label + r"\s*(-?[\d.]+)", printed):
            return float(found[1])
    raise BenchError(f"llama-perplexity printed no figure after {label!r}:\n{printed[-600:]}")


def skeleton(shape: str, layers: int | None = None) -> tuple[Path, Path]:
    """A model of this shape with random weights, and an importance matrix for it."""
    script = ROOT / "tests/generators/make_skeleton.py"
    depth: Command = ["--layers", layers] if layers else []

    def make(path: Path) -> None:
        imatrix = path.with_suffix(".imatrix.gguf")
        run([sys.executable, script, shape, path, "--random", "--imatrix", imatrix, *depth])

    name = f"{shape}-{layers}-layers" if layers else shape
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

    def calibrate_arguments(self) -> Command:
        limits: Command = ["-c", CONTEXT, "--chunks", self.calibration_chunks]
        return ["calibrate", self.path, self.text("calibration"), *limits]

    def moments(self, width: int | None = None) -> Path:
        """quantmill's own calibration, from the same tokens as imatrix()."""
        narrower: Command = ["--width", width] if width else []
        arguments = [*self.calibrate_arguments(), *narrower]
        # The program itself changes with every kernel, so its own sources stand for it.
        sources = [
            *sorted(ROOT.glob("tools/runner/src/*")),
            *sorted(ROOT.glob("tools/src/importance/*")),
        ]
        return cached_file(
            f"models/{self.name}.moments{width or ''}.gguf",
            [peer_version(), *sources, *arguments],
            lambda path: run([QUANTMILL, *arguments, "-o", path]),
        )

    def _base_arguments(self, text: str) -> Command:
        return ["-m", self.path, "-f", self.text(text), "--chunks", self.chunks]

    def base(self, text: str) -> Path:
        """The 16-bit model's predictions. Making them checks the conversion by its perplexity."""
        arguments = self._base_arguments(text)

        def make(path: Path) -> None:
            label = "Final estimate: PPL ="
            perplexity = perplexity_figure(label, *arguments, "--kl-divergence-base", path)
            if text == "prose" and perplexity > SOURCES[self.name].perplexity_limit:
                raise BenchError(f"{self.name} is badly converted: its perplexity is {perplexity}")
            path.with_suffix(".perplexity").write_text(str(perplexity))

        name = f"models/{self.name}.{text}.{self.chunks}.kld"
        return cached_file(name, [peer_version(), *arguments], make)

    def perplexity(self, text: str) -> float:
        return float(self.base(text).with_suffix(".perplexity").read_text())

    def kld(self, quantized: Path, text: str) -> float:
        """The mean KL divergence of a file from this model. Equal bytes are judged only once."""

        def compute() -> dict[str, float]:
            log(f"judging {quantized.name} on {text}")
            kld = perplexity_figure(
                r"Mean\s+KLD:",
                *("-m", quantized, "--check-tensors", "--kl-divergence"),
                *("--kl-divergence-base", self.base(text)),
            )
            return {"kld": kld}

        recipe: Command = ["kld", peer_version(), quantized, *self._base_arguments(text)]
        return float(cached_result(recipe, compute)["kld"])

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
