"""hash --files, against coreutils."""

import hashlib
import json
import os
from pathlib import Path

import pytest

NAMES = ["model.gguf", "a b.txt", " lead", "back\\slash", "two\nlines", "*star", "(x) = y", "é字"]


@pytest.fixture
def files():
    for size, name in enumerate(NAMES):
        Path(name).write_bytes(os.urandom(size**7))
    return NAMES


def sha256(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


@pytest.mark.parametrize(("flags", "tool"), [([], "sha256sum"), (["--sha1"], "sha1sum")])
def test_the_lines_are_those_of_coreutils(quantmill, run, files, flags, tool):
    names = [*files, os.fsdecode(b"latin\xe9"), "car\rriage", "[1,2]", "-dash"]
    for name in names[len(files) :]:
        Path(name).write_text(name, errors="replace")
    raw = {"encoding": None, "errors": None}
    lines = quantmill("hash", "--files", *flags, "--", *names, **raw).stdout
    assert lines == run(tool, "--", *names, **raw).stdout
    Path("sums").write_bytes(lines)
    run(tool, "--strict", "-c", "sums")
    assert quantmill("hash", "--files", "-c", "sums").stdout.count(": OK\n") == len(names)


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_a_file_of_many_batches(quantmill, threads):
    Path("large").write_bytes(os.urandom((20 << 20) + 1))
    result = json.loads(quantmill("hash", "--files", "--json", "-t", threads, "large").stdout)
    assert result["files"] == [{"file": "large", "algorithm": "sha256", "hash": sha256("large")}]


@pytest.mark.parametrize("flag", ["--tag", "--binary", "--zero"])
def test_the_other_forms_of_sha256sum(quantmill, run, files, flag):
    lines = run("sha256sum", flag, *files).stdout
    assert quantmill("hash", "-c", "-", input=lines).stdout.count(": OK\n") == len(files)


SAVED = {
    "crlf": lambda hex: f"{hex}  sub/m.gguf\r\n".encode(),
    "bom, no last line end": lambda hex: f"{hex}  sub/m.gguf".encode("utf-8-sig"),
    "powershell": lambda hex: f"{hex.upper()}  .\\sub\\m.gguf\r\n".encode("utf-16"),
    "big-endian": lambda hex: f"\ufeff{hex}  sub/m.gguf\n".encode("utf-16-be"),
    "typed": lambda hex: f"# mine\n\n   {hex} sub/m.gguf  \n".encode(),
    "tab": lambda hex: f"{hex}\tsub/m.gguf\n".encode(),
    "openssl": lambda hex: f"SHA2-256(sub/m.gguf)= {hex}\n".encode(),
    "in a card": lambda hex: f"Checksums (all):\n```\n{hex}  sub/m.gguf\n```\n".encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_lists_as_people_save_them(quantmill, form):
    Path("sub").mkdir()
    Path("sub/m.gguf").write_text("weights")
    Path("sums").write_bytes(SAVED[form](sha256("sub/m.gguf")))
    for chosen in ([], ["sub/m.gguf"]):
        result = quantmill("hash", "--files", "--check", "sums", *chosen)
        assert result.stdout.endswith("sub/m.gguf: OK\n")
        assert ("no checksums: 3" in result.stderr) == (form == "in a card")
    Path("sub/m.gguf").write_text("weightz")
    assert quantmill("hash", "--check", "sums", status=1).stdout.endswith("m.gguf: FAILED\n")


def test_where_the_files_are_looked_for(quantmill):
    Path("up").mkdir()
    for name in ("up/README.md", "up/m.gguf", "README.md"):
        Path(name).write_text(name)
    lines = quantmill("hash", "--files", "README.md", "m.gguf", cwd="up").stdout
    Path("up/SUMS").write_text(lines)
    assert quantmill("hash", "-c", "up/SUMS").stdout == "up/README.md: OK\nup/m.gguf: OK\n"
    assert quantmill("hash", "--files", "-c", "up/SUMS", "up/m.gguf").stdout == "up/m.gguf: OK\n"
    assert "no line names" in quantmill("hash", "--files", "-c", "up/SUMS", "x", status=1).stderr
    Path("up/m.gguf.sha256").write_text(sha256("up/m.gguf") + "\n")
    assert quantmill("hash", "-c", "up/m.gguf.sha256").stdout == "up/m.gguf: OK\n"


def test_a_check_goes_on_after_a_failure(quantmill):
    for name in ("changed", "gone", "same\x1b[2J"):
        Path(name).write_text(name)
    Path("sums").write_text(
        quantmill("hash", "--files", "--xxh64", *sorted(Path().iterdir())).stdout
    )
    Path("changed").write_text("other")
    Path("gone").unlink()
    failures = "changed: FAILED\ngone: FAILED open or read\n"
    assert quantmill("hash", "-c", "sums", status=1).stdout == failures + "same\\x1b[2J: OK\n"
    assert quantmill("hash", "-qc", "sums", status=1).stdout == failures
    result = json.loads(quantmill("hash", "--json", "-c", "sums", status=1).stdout)
    assert [file["ok"] for file in result["files"]] == [False, False, True]
    assert (result["ok"], result["files"][1]["error"]["code"]) == (False, "IO")
    assert quantmill("hash", "--files", "gone", ".", "changed", status=1).stdout.count("\n") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{'a' * 64}  x\n{'a' * 63}  y\n", "line 2: the checksum is damaged"),
        (f"{'a' * 63}g  x\n", "line 1: the checksum is damaged"),
        (f"SHA256 (x) = {'a' * 40}\n", "line 1: the checksum is damaged"),
        (f"{'a' * 32}  x\n", "none of SHA-256"),
        (f"BLAKE3 (x) = {'a' * 64}\n", "none of SHA-256"),
        ("", "no list"),
        ("<html>Not found</html>", "no list"),
        (f"sha256    {'a' * 64}  model.gguf\n", "no list"),
    ],
)
def test_a_list_that_cannot_be_trusted_is_refused(quantmill, text, cause):
    Path("sums").write_text(text)
    result = quantmill("hash", "--files", "-c", "sums", status=1)
    assert (cause in result.stderr, result.stdout) == (True, "")
