"""The keys under general., from the card, the folder's name and the generation config."""

import pytest
from model_files import tensors_of
from vocabularies import added, byte_level_tokenizer, character_tokenizer

CARD = """---
license: [apache-2.0, mit]
license_link: LICENSE
language: [no, en]
pipeline_tag: text-generation
tags:
- mill
- {nested: 1}
base_model: acme/Mill-1B
datasets: [/home/trainer/data, wikitext, acme/grain]
---
# Mill
---
license: other
"""
NAME_KEYS = ("name", "organization", "basename", "size_label", "finetune", "version")


@pytest.fixture
def general(convert):
    def keys(files=None, **options):
        files = {"tokenizer.json": byte_level_tokenizer()} | (files or {})
        return convert(files, **options).keys("general.")

    return keys


@pytest.mark.parametrize(
    "card", [CARD, "\ufeff\r\n" + CARD.replace("\n", " \r\n")], ids=["LF", "CRLF"]
)
def test_the_card(general, card):
    plain, keys = general(), general({"README.md": card})
    assert {k: v for k, v in keys.items() if k not in plain} == {
        "license": "apache-2.0,mit",
        "license.link": "LICENSE",
        "languages": ["no", "en"],
        "tags": ["mill", "text-generation"],
        "base_model.count": 1,
        "base_model.0.name": "Mill 1B",
        "base_model.0.organization": "acme",
        "base_model.0.repo_url": "https://huggingface.co/acme/Mill-1B",
        "dataset.count": 2,
        "dataset.0.name": "wikitext",
        "dataset.1.name": "grain",
        "dataset.1.organization": "acme",
        "dataset.1.repo_url": "https://huggingface.co/datasets/acme/grain",
    }


@pytest.mark.parametrize(
    "card",
    ["---\nlicense: [mit\n---\n", "---\na: " + "[" * 100_000 + "\n---\n", CARD.encode("utf-16")],
    ids=["broken", "deep", "UTF-16"],
)
def test_a_card_that_cannot_be_read_is_a_warning(convert, card):
    converted = convert({"tokenizer.json": byte_level_tokenizer(), "README.md": card})
    assert "README.md: " in converted.log
    assert "license" not in converted.keys("general.")


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("Mill-8x7B-Chat-v0.1", ["Mill 8x7B Chat v0.1", None, "Mill", "8x7B", "Chat", "v0.1"]),
        (
            "mill-3.1-1b-a400m-it-1M",
            ["mill 3.1 1b a400m it 1M", None, "mill-3.1", "1B-A400M", "it-1M", None],
        ),
        (
            "models--acme--Mill-2B/snapshots/" + "1f" * 20,
            ["Mill 2B", "acme", "Mill", "2B", None, None],
        ),
        ("1f" * 20, ["Parent 7B", "other", "Parent", "7B", None, None]),
    ],
)
def test_the_name_and_its_parts(general, folder, expected):
    keys = general(folder=folder, config={"_name_or_path": "other/Parent-7B"})
    assert [keys.get(key) for key in NAME_KEYS] == expected


def test_a_name_without_a_size_gets_the_number_of_weights(convert):
    converted = convert({"tokenizer.json": byte_level_tokenizer()}, folder="mill")
    weights = sum(tensor.n_elements for tensor in tensors_of(converted.path).values())
    keys = converted.keys("general.")
    assert (keys["name"], keys["size_label"]) == ("mill", f"{weights / 1000:.0f}K")


def test_sampling(general):
    settings = {"top_k": 20, "top_p": 0.75, "min_p": None, "temperature": 1}
    settings |= {"repetition_penalty": 1.25, "max_time": float("inf")}
    keys = general({"generation_config.json": settings})
    sampling = {k.removeprefix("sampling."): v for k, v in keys.items() if "sampling" in k}
    assert sampling == {"top_k": 20, "top_p": 0.75, "temp": 1, "penalty_repeat": 1.25}


@pytest.mark.parametrize("name", ["Phi-3-mini", "dolphi3", "tuned"])
@pytest.mark.parametrize("strips", [False, True])
def test_the_name_does_not_change_how_spaces_are_treated(convert, libllama, name, strips):
    tokenizer = character_tokenizer(prefix=False)
    size = len(tokenizer["model"]["vocab"])
    marks = [added(size, "<|endoftext|>"), added(size + 1, "<|user|>", rstrip=strips)]
    tokenizer["added_tokens"] += marks
    path = convert({"tokenizer.json": tokenizer}, folder=name).path
    spaced, tight = libllama.tokenize(path, ["<|user|>\nmill", "<|user|>mill"], parse_special=True)
    assert (spaced == tight) == strips


def test_another_vocabulary_loads_under_phi_3s_name(convert, libllama):
    card = "---\nmodel_name: Taught by Phi-3\n---\n"
    converted = convert({"tokenizer.json": byte_level_tokenizer(), "README.md": card})
    assert converted.keys("general.")["name"] == "Taught by Phi 3"
    assert libllama.tokenize(converted.path, ["a"]) == [[ord("a")]]
