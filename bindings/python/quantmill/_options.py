"""Keywords as names and texts, which is how the library and the command both take them."""

import functools
import numbers
import os
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from ._model import Path

Progress = Callable[[float], object]
#: Bytes, or text such as "7.5G".
Size = int | float | str
#: A LoRA adapter, perhaps with its scale.
Adapter = Path | tuple[Path, float]
Paths = Path | Sequence[Path]
#: A number of layers, or "all".
GpuLayers = int | Literal["all", "auto"]

#: A switch that is on has no text.
Option = tuple[str, str | None]


def _texts(value: Any, hint: Any) -> list[str] | None:
    """One text for each item of `value`, or None unless it is of the type that `hint` describes."""
    kind, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind in (typing.Union, types.UnionType):
        return next((texts for part in parts if (texts := _texts(value, part)) is not None), None)
    if kind is os.PathLike:
        return [os.fsdecode(value)] if isinstance(value, os.PathLike | bytes) else None
    if kind is Mapping:
        pairs = value.items() if isinstance(value, Mapping) else None
        return _joined(pairs, parts, "=")
    if kind is tuple:
        return _joined([value], parts, ":")
    if kind is Sequence:
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
            return None
        items = [_texts(item, parts[0]) for item in value]
        return None if None in items else [text for texts in items for text in texts or ()]
    # NumPy's numbers count, and the library tells what is wrong with a word.
    plain = {int: numbers.Integral, float: numbers.Real, Literal: str}.get(kind, kind)
    return [str(value)] if isinstance(value, plain) and not isinstance(value, bool) else None


def _joined(pairs: Iterable[Any] | None, hints: Sequence[Any], sign: str) -> list[str] | None:
    if pairs is None:
        return None
    texts = []
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            return None
        left, right = map(_texts, pair, hints)
        if not left or not right:
            return None
        texts.append(f"{left[0]}{sign}{right[0]}")
    return texts


def texts_of(name: str, value: object, hint: Any) -> list[str]:
    texts = _texts(value, hint)
    if texts is None:
        raise TypeError(f"{name} cannot be {value!r}")
    return texts


@functools.cache
def _hints(function: Callable[..., object]) -> dict[str, Any]:
    return typing.get_type_hints(function)


def options_of(function: Callable[..., object], given: Mapping[str, Any]) -> Iterator[Option]:
    """The arguments of a call of `function`, but for those that are None, False or empty.

    Raises TypeError for one that does not fit its annotation.
    """
    for name, value in given.items():
        hint = _hints(function)[name]
        if hint is bool and isinstance(value, bool):
            yield from [(name, None)] if value else []
        elif value is not None:
            yield from ((name, text) for text in texts_of(name, value, hint))
