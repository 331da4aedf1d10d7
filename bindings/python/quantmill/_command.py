"""Running the `quantmill` command.

Running a model needs libllama, which this package does not link. The command hands such work to
`quantmill-calibrate`, wherever that is installed.
"""

import json
import os
import pathlib
import re
import shutil
import subprocess
import sysconfig
import tempfile
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import IO, Any

from ._errors import Error, ErrorCode
from ._options import Progress, options_of

#: The object that a command prints under --json.
Answer = dict[str, Any]

#: Any other option's flag is its name, with hyphens.
_FLAGS = {"tensor_types": "--tensor-type"}


def flag_of(name: str) -> str:
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


def _program() -> str:
    """The command that came with this package, before any other of its name."""
    package = pathlib.Path(__file__).resolve().parent
    folders = [
        package.parent / "bin",  # pip install --target
        package.parent.parent / "bin",  # A build folder
        sysconfig.get_path("scripts"),
        sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")),
        *os.get_exec_path(),
    ]
    program = shutil.which("quantmill", path=os.pathsep.join(map(str, folders)))
    if program is None:
        raise Error("the quantmill command is not installed with this package", ErrorCode.IO)
    return program


def with_keywords(text: str, names: Iterable[str]) -> str:
    """A message of the command, with the keywords in the place of their flags."""
    keywords = {flag_of(name): f"`{name}`" for name in names}
    text = text.removesuffix("; see --help")
    # What stands in backticks is a line for the shell.
    return re.sub(r"`[^`]*`|(?<![\w/.-])--[a-z][\w-]*", lambda it: keywords.get(it[0], it[0]), text)


def _follow(events: IO[str], stage: str, progress: Progress | None) -> str:
    """Read standard error to its end, and return the last line that is no event."""
    done, other = 0.0, ""
    for line in events:
        if not line.startswith('{"event":'):
            other = line.strip() or other
            continue
        event = json.loads(line)
        if progress is None or event["event"] != "progress":
            continue
        # Only the long stage moves the number, but a later one may still be stopped.
        if event["stage"] == stage:
            done = max(done, min(event["done"], 0.99))
        progress(done)
    return other


def _output_of(words: list[str], stage: str, progress: Progress | None) -> tuple[bytes, str]:
    with tempfile.TemporaryFile() as output:
        try:
            process = subprocess.Popen(
                words,
                stdout=output,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
        except OSError as error:
            raise Error(f"{words[0]}: {error.strerror}", ErrorCode.IO) from error
        with process:
            assert process.stderr is not None
            try:
                last_line = _follow(process.stderr, stage, progress)
            except BaseException:
                # It saves what the same call will go on from, and removes what it converted.
                process.terminate()
                process.communicate()
                raise
        output.seek(0)
        return output.read(), last_line or f"it ended with status {process.returncode}"


def run_command(
    command: str,
    function: Callable[..., object],
    arguments: Mapping[str, Any],
    operands: Sequence[str],
    stage: str = "",
) -> Answer:
    """Return what it prints, with its warnings as UserWarnings and its failure as an Error.

    `arguments` are those of a call of `function`. The `operands` among them are given in that
    order, "progress" follows the `stage`, and the others are flags.
    """
    flags = dict(arguments)
    progress = flags.pop("progress", None)
    last = [text or "" for _, text in options_of(function, {n: flags.pop(n) for n in operands})]
    words = [_program(), command, "--json", "--progress=json"]
    for name, text in options_of(function, flags):
        words += [flag_of(name)] if text is None else [flag_of(name), text]
    if progress is not None:
        progress(0.0)
    printed, last_line = _output_of([*words, "--", *last], stage, progress)
    try:
        answer: Answer = json.loads(printed)
    except ValueError:
        raise Error(f"`quantmill {command}` failed: {last_line}", ErrorCode.INTERNAL) from None
    answer["warnings"] = [with_keywords(line, arguments) for line in answer.get("warnings", ())]
    for line in answer["warnings"]:
        warnings.warn(line, stacklevel=3)
    if failure := answer.get("error"):
        if failure["code"] == "OUT_OF_MEMORY":
            raise MemoryError(failure["message"])
        error = Error(with_keywords(failure["message"], arguments), ErrorCode[failure["code"]])
        error.answer = answer
        raise error
    if progress is not None:
        progress(1.0)
    return answer
