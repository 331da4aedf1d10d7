"""Files and results that are slow to make, kept outside the checkout under their recipes."""

import fcntl
import functools
import hashlib
import json
import mmap
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .programs import CACHE, log

#: Everything that a result depends on. A path stands for the content of its file.
Recipe = Sequence[str | int | Path]


@functools.cache
def _digest(path: Path, _version: tuple[int, int, int]) -> str:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return hashlib.sha256(content).hexdigest()


def digest(path: Path) -> str:
    status = path.stat()
    return _digest(path, (status.st_ino, status.st_size, status.st_mtime_ns))


def key(recipe: Recipe) -> str:
    parts = [digest(part) if isinstance(part, Path) else part for part in recipe]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder on the cache's disk, since /tmp may be small or held in memory."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=CACHE) as folder:
        yield Path(folder)


def cached_file(name: str, recipe: Recipe, make: Callable[[Path], object]) -> Path:
    """The file `name` in the cache, made by `make(path)` unless the same recipe made it before.

    Any other files that `make` writes beside its path are kept too. Several runs may share the
    cache, and an interrupted one leaves nothing that counts as made.
    """
    path = CACHE / name
    path.parent.mkdir(parents=True, exist_ok=True)
    wanted = key(recipe)
    with path.with_name(f".{path.name}.recipe").open("a+") as stamp:
        fcntl.flock(stamp, fcntl.LOCK_EX)
        stamp.seek(0)
        if stamp.read() != wanted or not path.exists():
            if path.suffix != ".json":
                log(f"making {name}")
            with scratch() as folder:
                make(folder / path.name)
                stamp.truncate(0)
                for made in folder.iterdir():
                    made.replace(path.with_name(made.name))
            stamp.write(wanted)
    return path


def cached_result(recipe: Recipe, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    def make(path: Path) -> None:
        path.write_text(json.dumps(compute()))

    return dict(json.loads(cached_file(f"results/{key(recipe)}.json", [], make).read_text()))


def cached_results(
    recipes: Sequence[Recipe], compute: Callable[[list[int]], list[dict[str, Any]]]
) -> list[dict[str, Any]]:
    """The same for several, of which one call computes all that are missing, given their places."""
    missing = [
        place
        for place, recipe in enumerate(recipes)
        if not (CACHE / f"results/{key(recipe)}.json").exists()
    ]
    fresh = dict(zip(missing, compute(missing), strict=True)) if missing else {}
    return [
        cached_result(recipe, functools.partial(fresh.__getitem__, place))
        for place, recipe in enumerate(recipes)
    ]
