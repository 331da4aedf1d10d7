"""With --json every command prints one object, however it ends."""

import errno
import fcntl
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from model_files import layers, write_model

#: For each command, words that succeed. IN is the file that a test spoils.
COMMANDS = {
    "calibrate": "IN TEXT --text-only -c 32 --chunks 1 -o out.gguf",
    "completion": "bash",
    "diff": "IN IN",
    "eval": "IN IN --text TEXT -c 32 --chunks 1",
    "export": "IN out.safetensors",
    "hash": "IN",
    "imatrix": "IN -o out.gguf",
    "info": "IN",
    "merge": "IN out.gguf",
    "meta": "set IN general.name mine -o out.gguf",
    "quantize": "IN out.gguf Q8_0",
    "report": "IN -o out.gguf",
    "split": "IN out.gguf",
    "verify": "IN",
}
READERS = [name for name, words in COMMANDS.items() if "IN" in words]
WRITERS = [name for name, words in COMMANDS.items() if "out." in words]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def one_object(result):
    """json.loads refuses anything before or after the object."""
    whole = json.loads(result.stdout)
    assert re.fullmatch(r"\d+\.\d+\.\d+", whole["version"])
    assert whole["isa"] in ("baseline", "avx2", "avx512", "neon", "neon_dot", None)
    assert isinstance(whole["warnings"], list)
    assert ("error" in whole) == (result.returncode != 0)
    return whole


def code_of(result):
    error = one_object(result)["error"]
    assert error.keys() == {"code", "message"}
    assert f"quantmill: {error['message']}\n" in result.stderr
    return error["code"]


@pytest.fixture
def words(llama, source_dir, built):
    """words("info"): that command's, with --json. Its input is made as in.gguf."""

    def make(command):
        if "TEXT" in COMMANDS[command]:
            built("bin/quantmill-calibrate")
        source = llama.with_suffix(".imatrix.gguf") if command == "imatrix" else llama
        Path("in.gguf").write_bytes(source.read_bytes())
        places = {"IN": "in.gguf", "TEXT": str(source_dir / "LICENSE")}
        return [command, "--json", *(places.get(word, word) for word in COMMANDS[command].split())]

    return make


@pytest.fixture
def fails(quantmill):
    """fails(*words): the code."""
    return lambda *args, env=None, **options: code_of(
        quantmill(*args, status=1, env=ONE_THREAD | (env or {}), **options)
    )


def test_the_table_has_every_command(quantmill):
    listed = quantmill("--help").stdout.split("Subcommands:")[1]
    assert re.findall(r"^  (\w+)", listed, re.MULTILINE) == list(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_success_and_help(quantmill, words, command):
    assert len(one_object(quantmill(*words(command), env=ONE_THREAD))) > 3
    assert "--quiet" in one_object(quantmill(command, "--help", "--json"))["help"]


@pytest.mark.parametrize("command", COMMANDS)
def test_bad_usage(fails, words, command):
    assert fails(command, "--json") == "INVALID_ARGUMENT"
    assert fails("--json", command) == "INVALID_ARGUMENT"
    assert fails(*words(command), "--no-such-flag") == "INVALID_ARGUMENT"
    assert fails(*words(command), "--progress") == "INVALID_ARGUMENT"
    assert fails(*words(command), "--progress=loud") == "INVALID_ARGUMENT"
    assert fails(command, "--threads", "many", *words(command)[1:]) == "INVALID_ARGUMENT"


def test_no_command(quantmill, fails):
    assert fails("--json") == fails("qantize", "--json") == "INVALID_ARGUMENT"
    version = one_object(quantmill("--version", "--json", env={"QUANTMILL_ISA": "baseline"}))
    assert quantmill("--version").stdout == f"quantmill {version['version']}\n"
    assert version["isa"] == "baseline"


def test_json_as_a_value_or_a_name_asks_for_nothing(quantmill, llama):
    assert quantmill("info", "--", "--json", status=1).stdout == ""
    assert quantmill("meta", "set", llama, "key", "--from-file", "--json", "x", status=1).stderr
    assert quantmill("diff", llama, llama, "--report", "--json").stdout.startswith("The models")
    assert quantmill("verify", "--json=false", llama).stdout.startswith(str(llama))


def with_bytes(at, new):
    return lambda data: data[:at] + new + data[at + len(new) :]


def with_first_type(data):
    """The first tensor's entry is its name, its rank, its dimensions and then its type."""
    name = re.search(rb"(token_embd|blk\.0\.\w+)\.weight(\.in_sum2|\.counts)?", data)
    return with_bytes(name.end() + 4 + 8 * data[name.end()], b"\xff")(data)


DAMAGES = {
    "TRUNCATED": lambda data: data[: len(data) - 1000],
    "WRONG_FORMAT": lambda data: b"<!DOCTYPE html><html>Not found</html>",
    "UNSUPPORTED": with_bytes(4, b"\x63"),
    "UNKNOWN_TYPE": with_first_type,
    "MALFORMED": with_bytes(24 + 8 + len("general.architecture"), b"\x63"),
}


@pytest.mark.parametrize("command", READERS)
def test_bad_input(fails, words, command):
    line = words(command)
    sound = Path("in.gguf").read_bytes()
    for code, damage in DAMAGES.items():
        # An imatrix starts with another key, and what is not GGUF may be its legacy format.
        if command != "imatrix" or code not in ("MALFORMED", "WRONG_FORMAT"):
            Path("in.gguf").write_bytes(damage(sound))
            assert fails(*line) == code
    Path("in.gguf").unlink()
    assert fails(*line) == "IO"


@pytest.mark.parametrize("command", [name for name in READERS if name != "imatrix"])
def test_a_missing_shard(quantmill, fails, words, command):
    line = [word.replace("in.gguf", "in-00001-of-00002.gguf") for word in words(command)]
    quantmill("split", "--split-by-layers", 2, "in.gguf", "in")
    Path("in-00002-of-00002.gguf").unlink()
    assert fails(*line) == "SHARD_SET"


@pytest.mark.parametrize("command", WRITERS)
def test_a_file_in_the_way(fails, words, command):
    for name in ("out.gguf", "out.safetensors", "out-00001-of-00001.gguf"):
        Path(name).write_text("mine")
    assert fails(*words(command)) == "REFUSED"


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk(fails, words, fault, command):
    assert fails(*words(command), env=fault("write", 1, f"errno {errno.ENOSPC}")) == "IO"


@pytest.mark.parametrize("command", WRITERS)
def test_an_interruption_while_writing(fails, words, fault, command):
    stop = fault("write", 1, f"signal {signal.SIGTERM:d}")
    assert fails(*words(command), env=stop) == "INTERRUPTED"


@pytest.mark.parametrize("command", READERS)
@pytest.mark.parametrize(
    ("number", "code"),
    [(signal.SIGINT, "INTERRUPTED"), (signal.SIGHUP, "INTERRUPTED"), (signal.SIGBUS, "IO")],
)
def test_a_signal_while_reading(fails, words, fault, command, number, code):
    assert fails(*words(command), env=fault("map", 0, f"signal {number:d}")) == code


@pytest.mark.parametrize("command", READERS)
def test_an_abort_stays_an_abort(quantmill, words, fault, command):
    env = fault("map", 0, f"signal {signal.SIGABRT:d}") | {"GGML_NO_BACKTRACE": "1"}
    result = quantmill(
        *words(command),
        env=env,
        status=-signal.SIGABRT,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)),
    )
    assert code_of(result) == "INTERNAL"


@pytest.mark.parametrize("command", READERS)
def test_no_memory(fails, words, fault, command):
    """From the moment that the input is mapped, every `new` fails."""
    assert fails(*words(command), env=fault("map", 0, "memory 0")) == "OUT_OF_MEMORY"


@pytest.mark.parametrize("command", ["info", "verify", "hash", "diff", "quantize"])
def test_memory_may_run_out_at_any_time(quantmill, words, fault, command):
    line = words(command)
    codes = set()
    for allowed in (int(1.8**power) for power in range(24)):
        result = quantmill(*line, env=fault("map", 0, f"memory {allowed}"), status=None)
        codes.add(one_object(result).get("error", {}).get("code"))
    assert codes == {"OUT_OF_MEMORY", None}


def test_no_memory_for_threads(fails, words):
    """OpenMP then ends the program by itself."""
    assert fails(*words("quantize"), "-t", 2, env={"OMP_STACKSIZE": "4000000G"}) == "OUT_OF_MEMORY"


def test_failures_that_lie_in_the_contents(quantmill, fails):
    tensors = layers(1, "ffn_up")
    write_model("sound.gguf", tensors, arch="mine")
    write_model("huge.gguf", {"w.weight": np.full((8, 256), 1e30, np.float32)})
    tensors["blk.0.ffn_up.weight"][3, 5] = np.nan
    write_model("nan.gguf", tensors, arch="mine")
    Path("long.txt").write_bytes(b"a" * (17 << 20))
    assert fails("quantize", "--json", "nan.gguf", "out.gguf", "Q8_0") == "NOT_FINITE"
    assert fails("quantize", "--json", "huge.gguf", "out.gguf", "F16") == "VALUE_TOO_LARGE"
    assert fails("meta", "--json", "get", "sound.gguf", "absent") == "NOT_FOUND"
    assert fails("meta", "--json", "set", "sound.gguf", "k", "--from-file", "long.txt") == "LIMIT"
    bad_isa = {"QUANTMILL_ISA": "none"}
    assert fails("quantize", "--json", "sound.gguf", "o", "Q8_0", env=bad_isa) == "UNSUPPORTED"

    # These two keep their findings beside the error.
    verified = one_object(quantmill("verify", "--json", "nan.gguf", status=1))
    assert (verified["ok"], len(verified["errors"])) == (False, 1)
    Path("sums").write_text(quantmill("hash", "sound.gguf").stdout.replace("sound", "nan"))
    checked = one_object(quantmill("hash", "--json", "-c", "sums", "nan.gguf", status=1))
    assert [line["verdict"] for line in checked["hashes"]] == ["Mismatch"] * 2


def test_the_codes_are_those_of_the_c_interface(source_dir):
    header = (source_dir / "bindings/c/include/quantmill/quantmill.h").read_text()
    statuses = set(re.findall(r"QM_(\w+) = \d+", header.split("enum qm_status")[1].split("}")[0]))
    console = (source_dir / "tools/cli/console/console.cpp").read_text()
    assert set(re.findall(r'"([A-Z_]{2,})"', console)) - {"QM_"} == statuses - {"OK"}


def test_a_signal_does_not_cut_the_object_short(quantmill_path, llama):
    reader, writer = os.pipe()
    fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
    command = [quantmill_path, "info", "--json", "--full", llama]
    with subprocess.Popen(command, stdout=writer) as process, os.fdopen(reader, "rb", 0) as pipe:
        os.close(writer)
        first = pipe.read(1)
        process.send_signal(signal.SIGTERM)
        assert "tensors" in json.loads(first + pipe.readall())
    assert process.returncode == 0
