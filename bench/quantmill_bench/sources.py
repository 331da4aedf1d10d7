"""The real models, and where they come from."""

import functools
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import snapshot_download

from .programs import BenchError


@dataclass(frozen=True)
class Source:
    repository: str
    #: The preset of its 16-bit file: BF16 where the checkpoint has that.
    floats: str
    #: A sound conversion stays below this on English prose. A transposed matrix, a wrong
    #: rotation or a wrong vocabulary gives hundreds or more.
    perplexity_limit: float


SOURCES = {
    "smollm2": Source("HuggingFaceTB/SmolLM2-135M-Instruct", "BF16", 35),
    "smollm2-360m": Source("HuggingFaceTB/SmolLM2-360M-Instruct", "BF16", 35),
    "granite": Source("ibm-granite/granite-3.1-1b-a400m-instruct", "BF16", 35),
    "pythia": Source("EleutherAI/pythia-160m", "F16", 50),
    "pythia-410m": Source("EleutherAI/pythia-410m", "F16", 50),
    "gpt2": Source("openai-community/gpt2", "F16", 50),
    "distilgpt2": Source("distilbert/distilgpt2", "F16", 75),
}


@functools.cache
def downloaded(repository: str) -> Path:
    """The checkpoint's folder in the Hub's cache, without its copies in other formats."""
    wanted = ["*.json", "*.safetensors", "*.txt", "README.md"]
    try:
        return Path(snapshot_download(repository, allow_patterns=wanted, ignore_patterns="*/*"))
    except OSError as error:
        raise BenchError(f"{repository} could not be downloaded: {error}") from error
