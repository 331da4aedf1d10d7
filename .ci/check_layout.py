#!/usr/bin/env python3
"""Usage: .ci/check_layout.py [ROOT]

Checks what docs/architecture.md says of the folders: includes point only one way, the system is
called only from tensor/src/os, and no folder is a heap. Prints a line for each breach.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

File = PurePosixPath

LAYERS = {
    "tensor": [],
    "gguf": ["tensor"],
    "quant": ["tensor"],
    "exchange": ["tensor"],
    "tools": ["tensor", "gguf", "quant", "exchange"],
    "bindings": ["tensor", "gguf", "quant", "exchange", "tools"],
}
#: The folders of tools/src, and then those beside it. Each uses only those before it.
ROOMS = ["text", "model", "source", "convert", "importance", "plan", "run"]
ROOMS += ["budget", "quantize", "inspect", "report", "runner", "cli", "mpi"]
#: Only the programs carry out plans.
USERS_OF_RUN = ["run", "runner", "cli", "mpi"]
#: The rest of plan/ makes plans, which is nothing to run/.
PLAN_ITSELF = {
    File("tools/include/quantmill/tools/plan.h"),
    File("tools/src/plan/outputs/partial_folder.h"),
}

SYSTEM_FOLDER = File("tensor/src/os")
SYSTEM_HEADER = re.compile(
    r"(sys|linux|asm|mach|mach-o|net|netinet|arpa)/.*|csignal|(aio|dirent|dlfcn|elf|fcntl|glob|grp"
    r"|io|link|malloc|poll|pthread|pwd|sched|semaphore|signal|spawn|termios|unistd|windows)\.h"
)
SYSTEM_USE = re.compile(r'(?<![\w>:)])::[a-z_][a-z_0-9]*(?=\()|"/(?:proc|sys|dev)/[^"]*"')

MOST_FILES = 16
C_SUFFIXES = (".c", ".cpp", ".h")
SOURCE_SUFFIXES = (*C_SUFFIXES, ".proto", ".py", ".pyi")


class Tree:
    def __init__(self, root: Path) -> None:
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output(listing, cwd=root, text=True).split("\0")
        self.root = root
        self.sources = {
            File(name)
            for name in names
            if name.endswith(SOURCE_SUFFIXES) and (root / name).exists()
        }
        self.product = sorted(
            file for file in self.sources if file.parts[0] in LAYERS and file.suffix in C_SUFFIXES
        )
        self.public_folders = sorted(
            {folder for file in self.product for folder in file.parents if folder.name == "include"}
        )

    def resolve(self, name: str, user: File) -> File | None:
        """The file of ours that an include names."""
        private = [user.parent, File(user.parts[0], "src"), File("tools/cli")]
        places = (File(os.path.normpath(f / name)) for f in (*private, *self.public_folders))
        return next((place for place in places if place in self.sources), None)

    def room_of(self, file: File) -> str | None:
        """The room of a file of tools/. A top-level public header is in that of its .cpp file."""
        match file.parts[1:]:
            case ("runner", "main.cpp"):
                return "cli"
            case ("include", "quantmill", "tools", _):
                twins = (
                    other
                    for other in self.product
                    if other.is_relative_to("tools/src") and other.name == f"{file.stem}.cpp"
                )
                rooms = [room for twin in twins if (room := self.room_of(twin))]
                # Rooms may have files of one name; the header of a room's own name is that room's.
                return (
                    file.stem if file.stem in rooms else max(rooms, key=ROOMS.index, default=None)
                )
            case ("include", "quantmill", "tools", room, *_) | ("src", room, _, *_) | (room, _, *_):
                return room if room in ROOMS else None
        return None

    def objection(self, user: File, used: File) -> str | None:
        layer, other_layer = user.parts[0], used.parts[0]
        if "include" in user.parts and "include" not in used.parts:
            return "a public header may not use a private one"
        if layer != other_layer:
            if other_layer not in LAYERS[layer]:
                return f"{layer} may not use {other_layer}"
            return None if "include" in used.parts else f"it is private to {other_layer}"
        if layer != "tools":
            return None
        room, other_room = self.room_of(user), self.room_of(used)
        if room is None or other_room is None:
            return None
        if ROOMS.index(other_room) > ROOMS.index(room):
            return f"{room} comes before {other_room}"
        if other_room == "run" and room not in USERS_OF_RUN:
            return f"{room} may not use run"
        if (room, other_room) == ("run", "plan") and used not in PLAN_ITSELF:
            return "run may not use a planner"
        return None

    def breaches_in(self, file: File) -> Iterator[str]:
        if file.parts[0] == "tools" and self.room_of(file) is None:
            yield f"{file}: belongs to no room of tools"
        may_call_system = file.is_relative_to(SYSTEM_FOLDER)
        lines = (self.root / file).read_text(encoding="utf-8").splitlines()
        for number, line in enumerate(lines, 1):
            system = SYSTEM_USE.search(re.sub(r"(^|\s)//.*", "", line))
            if include := re.match(r'\s*#\s*include\s*[<"](.+?)[>"]', line):
                used = self.resolve(include[1], file)
                if used and (objection := self.objection(file, used)):
                    yield f"{file}:{number}: includes {include[1]}, but {objection}"
                system = None if used else SYSTEM_HEADER.fullmatch(include[1])
            if system and not may_call_system:
                yield f"{file}:{number}: {system[0]} belongs in {SYSTEM_FOLDER}"

    def breaches(self) -> Iterator[str]:
        for file in self.product:
            yield from self.breaches_in(file)
        for folder, count in sorted(Counter(file.parent for file in self.sources).items()):
            if count > MOST_FILES:
                yield f"{folder}: has {count} source files, and the most is {MOST_FILES}"


def main() -> None:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    if breaches := list(Tree(root).breaches()):
        sys.exit("\n".join(breaches))


if __name__ == "__main__":
    main()
