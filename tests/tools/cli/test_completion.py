"""The scripts, laid out as they are installed, with keys typed into real shells."""

import os
import pty
import re
import select
import shutil
from pathlib import Path

import pytest
from model_files import layers, write_model

#: Ctrl-T shows the line between two marks, and empties it.
STARTS = {
    "bash": """
        source {share}/bash-completion/completions/quantmill
        bind -x '"\\C-t": echo "<""<$READLINE_LINE>>"; READLINE_LINE='
    """,
    "zsh": """
        fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D
        show() {{ print -r "<""<$BUFFER>>"; BUFFER= }}; zle -N show; bindkey -e '^T' show
    """,
}
#: What is typed before the tab, and the line after it.
CASES = {
    "qua": "quantize ",
    "--quiet ver": "--quiet verify ",
    "quantize --imat": "quantize --imatrix ",
    "quantize --imatrix my": "quantize --imatrix my\\ model.gguf ",
    "quantize --effort b": "quantize --effort best ",
    "quantize --effort=b": "quantize --effort=best ",
    "quantize --effort=best a b q4_k_m": "quantize --effort=best a b Q4_K_M ",
    "quantize --lora a:2 -t 2 in.gguf IQ2_XX": "quantize --lora a:2 -t 2 in.gguf IQ2_XXS ",
    "quantize in.gguf ./ Q8_0,IQ4_N": "quantize in.gguf ./ Q8_0,IQ4_NL ",
    "quantize --output-tensor-type BF": "quantize --output-tensor-type BF16 ",
    "quantize --threads i": "quantize --threads i",
    "info --progress=j": "info --progress=json ",
    "info --imat": "info --imat",
    "verify i": "verify in.gguf ",
    "meta rem": "meta remove ",
    "meta get my\\ model.gguf general.a": "meta get my\\ model.gguf general.architecture ",
    "meta get in.gguf odd": "meta get in.gguf odd",
    "meta set in.gguf k 1 --type bo": "meta set in.gguf k 1 --type bool ",
}


def read_until(screen, pattern):
    shown = b""
    while not (found := re.search(pattern, shown, re.DOTALL)):
        assert select.select([screen], [], [], 120)[0], shown
        shown += os.read(screen, 4096)
    return found


@pytest.mark.parametrize("shell", STARTS)
def test_tab_completes(quantmill, quantmill_path, shell):
    if not shutil.which(shell):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{shell} is absent")
    for name in ("in.gguf", "my model.gguf"):
        write_model(name, layers(1, "ffn_up"), {"odd$(key)": 1})
    for name in ("bash-completion/completions/quantmill", "zsh/site-functions/_quantmill"):
        script = Path(".share", name)
        script.parent.mkdir(parents=True)
        script.write_text(quantmill("completion", shell).stdout)
    Path(".start").write_text(STARTS[shell].format(share=Path(".share").resolve()))

    env = os.environ | {"PATH": f"{quantmill_path.parent}:{os.environ['PATH']}", "TERM": "vt100"}
    child, screen = pty.fork()
    if child == 0:
        os.execvpe(shell, [shell, "--norc" if shell == "bash" else "-f"], env | {"HISTFILE": ""})
    try:
        os.write(screen, b"source ./.start; PS1=rea''dy\n")
        read_until(screen, b"ready")
        lines = {}
        for typed in CASES:
            os.write(screen, f"quantmill {typed}\t\x14".encode())
            lines[typed] = read_until(screen, b"<<quantmill (.*?)>>")[1].decode()
    finally:
        os.close(screen)
        os.waitpid(child, 0)
    assert lines == CASES


def test_every_command_and_flag_is_offered(quantmill):
    def offered(*words):
        lines = quantmill("completion", "zsh", "--", *words).stdout.splitlines()[1:]
        return {line.split("\t")[0] for line in lines}

    commands = offered("")
    assert {"quantize", "eval", "completion"} < commands
    for command in commands:
        listed = re.findall(r"^  (-\S+)", quantmill(command, "--help").stdout, re.MULTILINE)
        flags = {flag for names in listed for flag in names.split(",") if flag.startswith("--")}
        assert offered(command, "--") == flags
