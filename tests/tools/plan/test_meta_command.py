"""`quantmill meta`."""

import json
import os
from pathlib import Path

import pytest
from model_files import contents, keys_of, layers, tensors_of, write_model

KEYS = {"small": ("UINT8", 1), "wide": ("INT64", 2), "real": 0.5, "flag": False, "text": "7"}
KEYS |= {"list": [1, 2], "words": ["a", "b"]}


@pytest.fixture
def model():
    return write_model(Path("m.gguf"), layers(4, "ffn_up"), KEYS)


def data_of(path):
    return {name: tensor.data.tobytes() for name, tensor in tensors_of(path).items()}


def test_get(quantmill, refused, model):
    printed = {key: quantmill("meta", "get", model, key).stdout for key in KEYS}
    assert [printed[key] for key in ("small", "real", "flag", "text")] == [
        "1\n",
        "0.5\n",
        "false\n",
        "7",
    ]
    assert json.loads(printed["words"]) == ["a", "b"]
    assert json.loads(quantmill("meta", "get", "--json", model, "text").stdout)["value"] == "7"
    refused('unknown key "smal"; did you mean small?', "meta", "get", model, "smal")


def test_set_keeps_each_type_and_place(quantmill, model):
    before, data = keys_of(model), data_of(model)
    new = {"small": 255, "wide": -3, "real": 2, "flag": True, "text": "[INST] a,b [/INST]"}
    new |= {"list": [3, -4, 5], "words": ["ü"]}
    for key, value in new.items():
        quantmill("meta", "set", model, key, value if key == "text" else json.dumps(value))
    expected = [(key, (kind, new.get(key, value))) for key, (kind, value) in before.items()]
    assert list(keys_of(model).items()) == expected
    assert data_of(model) == data
    assert list(contents(Path())) == ["m.gguf"]


def test_new_keys_types_and_several_edits_in_one_pass(quantmill, model):
    more = [
        "--set",
        "n=5",
        "--set",
        "x=1.5",
        "--set",
        "s=a=b",
        "--set",
        "b=True",
        "--remove",
        "list",
    ]
    quantmill("meta", "set", model, "small", "70000", "--type", "U32", *more)
    quantmill("meta", "remove", model, "words")
    assert list(keys_of(model).items())[-5:] == [
        ("text", ("STRING", "7")),
        ("n", ("UINT32", 5)),
        ("x", ("FLOAT32", 1.5)),
        ("s", ("STRING", "a=b")),
        ("b", ("BOOL", True)),
    ]
    assert keys_of(model)["small"] == ("UINT32", 70000)


def test_a_new_key_gets_the_type_that_runners_expect(quantmill, model):
    new = {
        "llama.rope.freq_base": ("FLOAT32", 10000),
        "general.version": ("STRING", "2"),
        "general.file_type": ("UINT32", 2),
        "general.tags": ("STRING", ["a"]),
        "llama.sizes": ("INT32", [1, 2]),
    }
    sets = [f"--set={key}={json.dumps(2 if v == '2' else v)}" for key, (_, v) in new.items()]
    quantmill("meta", "remove", model, "text", *sets)
    assert dict(list(keys_of(model).items())[-5:]) == new


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("set m.gguf small 256", 'small: "256" is no value of type u8'),
        ("set m.gguf flag 1", "no value of type bool"),
        ("set m.gguf list 1", "JSON list"),
        ("set m.gguf list [1.5]", "no value of type i32"),
        ("set m.gguf new 1 --type u33", "did you mean u32?"),
        ("set m.gguf new", "needs a VALUE"),
        ("set m.gguf split.count 2", "only split and merge"),
        ("set m.gguf general.alignment 7", "general.alignment"),
        ("set m.gguf text a -o m.gguf --force", "same file as the input"),
        ("remove m.gguf absent", 'unknown key "absent"'),
        ("remove m.gguf text 1", "only set takes a value"),
        ("delete m.gguf text", "choose from get, set, remove"),
    ],
)
def test_refusals(refused, model, words, cause):
    refused(cause, "meta", *words.split())


def test_a_template_may_be_saved_in_any_way(quantmill, model):
    template = "{# für #}\n\n{{ messages }}\n"
    for saved in (template.encode(), template.replace("\n", "\r\n").encode("utf-8-sig")):
        Path("t.jinja").write_bytes(saved)
        quantmill("meta", "set", model, "tokenizer.chat_template", "--from-file", "t.jinja")
        assert keys_of(model)["tokenizer.chat_template"] == ("STRING", template)
    assert quantmill("meta", "get", model, "tokenizer.chat_template").stdout == template


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{{ ü }}\r\nü ".encode() + b"caf\xe9", "not UTF-8: line 2 has the byte \\xe9 at column 6"),
        ("ok €".encode()[:-1], "not UTF-8: line 1 has the byte \\xe2 at column 4"),
        (b"", "the template is empty"),
        ("\ufeff \r\n\t\u00a0\n".encode(), "the template is empty"),
    ],
)
@pytest.mark.parametrize("key", ["tokenizer.chat_template", "tokenizer.chat_template.tool_use"])
def test_a_template_must_be_text(refused, quantmill, model, key, content, cause):
    Path("t.jinja").write_bytes(content)
    words = "meta", "set", model, key, "--from-file", "t.jinja"
    refused(cause, *words)
    assert f"t.jinja: {key}: " in quantmill(*words, status=1).stderr


def test_no_other_way_in_takes_such_text(refused, model):
    latin = os.fsdecode(b"caf\xe9")
    refused("text: the value is not UTF-8", "meta", "set", model, "text", latin)
    refused("words: the value is not UTF-8", "meta", "set", model, "words", f'["{latin}"]')
    refused('the key "caf\\xe9" is not UTF-8', "meta", "set", model, latin, "1")
    further = "meta", "set", model, "text", "a", "--set"
    refused("the value is not UTF-8", *further, f"general.name={latin}")
    refused("the template is empty", *further, "tokenizer.chat_template= ")
    quantize = "quantize", model, "out.gguf", "Q8_0"
    refused("the value is not UTF-8", *quantize, "--override-kv", f"general.name=str:{latin}")
    refused("the template is empty", *quantize, "--override-kv", "tokenizer.chat_template=str:")
    Path("rules.txt").write_bytes(b"ffn_up=Q8_0\nffn\xa0down=Q6_K\n")
    cause = "rules.txt: the text of the rules is not UTF-8: line 2"
    refused(cause, *quantize, "--tensor-type-file", "rules.txt")


def test_only_the_first_shard_is_rewritten(quantmill, model):
    quantmill("split", "--split-max-tensors", 2, model, "s")
    second = Path("s-00002-of-00002.gguf")
    before = second.stat()
    quantmill("meta", "set", second, "text", "longer than it was" * 9)
    assert (second.stat().st_ino, second.stat().st_ctime_ns) == (before.st_ino, before.st_ctime_ns)
    quantmill("meta", "remove", second, "list", "-o", "copy.gguf")
    quantmill("merge", "copy-00001-of-00002.gguf", "merged.gguf")
    assert keys_of("merged.gguf")["text"][1].startswith("longer")
    assert "list" in keys_of("s-00001-of-00002.gguf").keys() - keys_of("merged.gguf").keys()
    assert data_of("merged.gguf") == data_of(model)


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o775])
def test_permissions_are_kept(quantmill, model, mode):
    model.chmod(mode)
    quantmill("meta", "set", model, "text", "new", *([] if mode & 0o200 else ["--force"]))
    assert model.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_nothing_is_written_through_a_link(quantmill, model, link):
    original = model.read_bytes()
    link(model, "link.gguf")
    quantmill("meta", "set", "link.gguf", "text", "new")
    assert model.read_bytes() == original
    assert keys_of("link.gguf")["text"][1] == "new"
