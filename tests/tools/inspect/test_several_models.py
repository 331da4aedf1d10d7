"""info, verify and hash with more than one model."""

import json
from pathlib import Path

import pytest
from model_files import layers, write_model


@pytest.fixture
def models(quantmill):
    write_model("a.gguf", layers(1, "ffn_up"))
    write_model("b.gguf", layers(3, "ffn_down"))
    quantmill("split", "--split-max-tensors", 1, "b.gguf", "set")
    return ["a.gguf", "b.gguf", "set-00002-of-00003.gguf"]


@pytest.mark.parametrize("command", ["info", "verify", "hash"])
def test_each_is_shown_as_it_is_alone_and_a_set_once(quantmill, models, command):
    words = [*models, "./set-00001-of-00003.gguf", "set-00003-of-00003.gguf", "a.gguf"]
    alone = [quantmill(command, model).stdout for model in models]
    assert quantmill(command, *words).stdout == ("\n" if command == "info" else "").join(alone)
    whole = json.loads(quantmill(command, *words, "--json").stdout)
    for model, part in zip(models, whole["models"], strict=True):
        assert part["file"] == model
        assert part.items() <= json.loads(quantmill(command, model, "--json").stdout).items()


@pytest.mark.parametrize("command", ["info", "verify", "hash"])
def test_one_that_fails_does_not_stop_the_others(quantmill, models, command):
    Path("a.gguf").write_bytes(Path("a.gguf").read_bytes()[:-100])
    result = quantmill(command, "a.gguf", "b.gguf", status=1)
    assert result.stdout == quantmill(command, "b.gguf").stdout
    assert result.stderr == quantmill(command, "a.gguf", status=1).stderr
    whole = json.loads(quantmill(command, "--json", "b.gguf", "a.gguf", "absent", status=1).stdout)
    codes = [part.get("error", {}).get("code") for part in whole["models"]]
    assert (codes, whole["error"]["code"]) == ([None, "TRUNCATED", "IO"], "TRUNCATED")


def test_one_manifest_checks_them_all(quantmill, models):
    Path("all").write_text(quantmill("hash", "--sha256", *models).stdout, encoding="utf-16")
    assert quantmill("hash", "-c", "all", *models).stdout.count("Ok\n") == 2 + 4 + 4
    write_model("a.gguf", layers(1, "ffn_up", shape=(9, 256)))
    lines = quantmill("hash", "--quiet", "-c", "all", *models, status=1).stdout.splitlines()
    assert [line.split()[2][:6] for line in lines] == ["a.gguf"] * 2


def test_shards_alone_and_quiet(quantmill, models):
    shards = sorted(Path().glob("set-*"))
    assert len(json.loads(quantmill("info", "--shard", "--json", *shards).stdout)["models"]) == 3
    assert quantmill("verify", "--quiet", *models).stdout == ""


@pytest.mark.parametrize("words", ["verify", "hash", "hash --files"])
def test_progress(quantmill, many_pieces, words):
    lines = quantmill(*words.split(), "-t", 1, "--progress=json", many_pieces).stderr.splitlines()
    first, *_, last = (json.loads(line) for line in lines)
    assert (first["stage"], first["done"] < 1, last["done"]) == (words.split()[0], True, 1)
