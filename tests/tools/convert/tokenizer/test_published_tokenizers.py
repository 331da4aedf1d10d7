"""The tokenizers of published models give the `tokenizers` library's ids in llama.cpp."""

import functools
import json
import os
import unicodedata
from pathlib import Path

import huggingface_hub
import pytest
from vocabularies import as_version_2, library_ids, mixed_lines

NAMES = ["*token*.json", "config.json", "vocab.*", "merges.txt", "*piece*.model"]


def every_line(line):
    return True


def composed(line):
    """llama.cpp does not apply NFC."""
    return unicodedata.is_normalized("NFC", line)


def simply_accented(line):
    """Where llama.cpp strips accents, it also drops spacing marks and most of a Korean syllable."""
    return not any("가" <= c <= "힣" or unicodedata.category(c) == "Mc" for c in line)


# The lines on which llama.cpp itself follows the library.
MODELS = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": every_line,
    "ibm-granite/granite-3.1-1b-a400m-instruct": every_line,
    "EleutherAI/pythia-160m": composed,
    "openai-community/gpt2": every_line,
    "sentence-transformers/all-MiniLM-L6-v2": simply_accented,
    "google-bert/bert-base-cased": every_line,
    "FacebookAI/roberta-base": every_line,
    "FacebookAI/xlm-roberta-base": every_line,
    "google-t5/t5-small": every_line,
}


@functools.cache
def download(name):
    try:
        folder = huggingface_hub.snapshot_download(
            name, allow_patterns=NAMES, ignore_patterns="*/*"
        )
    except OSError as error:
        verdict = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        verdict(f"the tokenizer of {name} is absent: {error}")
    return {file.name: file for file in Path(folder).iterdir() if any(map(file.match, NAMES))}


@pytest.fixture
def check(convert, same_ids):
    def run(name, change=lambda files: None, special=True):
        files = dict(download(name))
        config = json.loads(files.pop("config.json").read_bytes())
        tokenizer = json.loads(files["tokenizer.json"].read_bytes())
        ids = {key: config[key] for key in ("bos_token_id", "eos_token_id") if key in config}
        files["tokenizer_config.json"] = {"tokenizer_class": config["model_type"] + "Tokenizer"} | (
            json.loads(files["tokenizer_config.json"].read_bytes())
        )
        change(files)
        converted = convert(files, rows=config["vocab_size"], config=ids)
        lines = list(filter(MODELS[name], mixed_lines()))
        # All but <mask>, which takes the space before it, and for which GGUF has no key.
        marks = [token["content"] for token in tokenizer["added_tokens"] if not token["lstrip"]]
        lines += [f"one{mark}two {mark} three" for mark in marks if special]
        same_ids(converted, lines, functools.partial(library_ids, tokenizer))

    return run


@pytest.mark.parametrize("name", MODELS)
def test_as_published(check, name):
    check(name)


@pytest.mark.parametrize(
    "name",
    [
        "openai-community/gpt2",
        "sentence-transformers/all-MiniLM-L6-v2",
        "google-bert/bert-base-cased",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "google-t5/t5-small",
    ],
)
def test_from_the_files_before_tokenizer_json(check, name):
    # T5's class adds its <extra_id_N> in code.
    check(name, lambda files: files.pop("tokenizer.json"), special="t5" not in name)


@pytest.mark.parametrize(
    "name",
    ["sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/roberta-base", "google-t5/t5-small"],
)
def test_saved_in_version_2(check, name):
    def save_again(files):
        files["tokenizer.json"] = as_version_2(json.loads(files["tokenizer.json"].read_bytes()))

    check(name, save_again)
