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


def test_it_says_what_it_does(quantmill):
    write_model("m.gguf", {}, {"a": 1, "b": "same", "c": True, "long": "x" * 100})
    words = ["meta", "set", "m.gguf", "a", 2, "--remove", "c", "--set=b=same", "--set=new=0.5"]
    words += ["--set", "long=" + "x" * 99 + "y"]
    assert "m.gguf: would change a from u32 1 to u32 2\n" in quantmill(*words, "--dry-run").stdout
    changes = json.loads(quantmill(*words, "--dry-run", "--json").stdout)["changes"]
    assert [c["change"] for c in changes] == ["changed", "removed", "unchanged", "added", "changed"]
    assert (changes[0]["before"]["value"], changes[0]["after"]["value"]) == (1, 2)
    lines = quantmill(*words).stdout.splitlines()
    assert lines[:4] == [
        "m.gguf: changed a from u32 1 to u32 2",
        "m.gguf: removed c = bool true",
        'm.gguf: b is already string "same"',
        "m.gguf: added new = f32 0.5",
    ]
    assert lines[4].endswith("to one that differs from byte 99")


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("general.nmae", "general.name"),
        ("tokenizer.chat_templte", "tokenizer.chat_template"),
        ("tokenizer.ggml.chat_template", "tokenizer.chat_template"),
        ("chat_template", "tokenizer.chat_template"),
        ("context_length", "qwen3.context_length"),
        ("llama.context_length", "qwen3.context_length"),
        ("qwen2.context_length", "qwen3.context_length"),
        ("tokenizer.ggml.pad_token_id", "tokenizer.ggml.padding_token_id"),
        ("general.licence", "general.license"),
        ("tokenizer.ggml.eot_token_id", None),
        ("tokenizer.chat_template.rag", None),
        ("general.base_model.1.name", None),
        ("my.own.name", None),
    ],
)
def test_a_new_key_that_is_near_another(quantmill, key, meant):
    keys = {"qwen3.context_length": 8, "tokenizer.ggml.eos_token_id": 2}
    write_model("m.gguf", {}, keys | {"general.base_model.0.name": "x"}, arch="qwen3")
    hint = f'warning: the key "{key}" is new; did you mean {meant}?\n' if meant else ""
    assert quantmill("meta", "set", "m.gguf", key, 1).stderr == hint


def test_a_missing_key_that_is_near_another(refused):
    write_model("m.gguf", {}, {"llama.context_length": 8})
    for action in ("get", "remove"):
        refused("did you mean llama.context_length?", "meta", action, "m.gguf", "context_length")


def test_a_template_is_not_a_files_name(quantmill, refused, model):
    Path("mine").write_text("{{ messages }}")
    words = ["meta", "set", model, "tokenizer.chat_template"]
    for name in ("chat_template.jinja", "./t", "C:\\my files\\t", "@t.j2\n", "mine"):
        refused("is a file's name, not a template; meta's --from-file", *words, name)
    override = ["--override-kv", "tokenizer.chat_template=str:t.jinja"]
    refused("is a file's name", "quantize", *override, model, "out.gguf", "COPY")
    for template in ("chatml", "mistral-v7-tekken", "{{ m.content }}", "<s>[INST]</s>"):
        quantmill(*words, template)
        assert keys_of(model)["tokenizer.chat_template"][1] == template


@pytest.fixture
def ladder(quantmill):
    for name in ("a.gguf", "b.gguf"):
        write_model(name, layers(2, "ffn_up"), {"list": [0], "only." + name[0]: 1})
    quantmill("split", "--split-max-tensors", 1, "b.gguf", "set")
    return sorted(str(path) for path in Path().glob("*.gguf"))


def test_several_models(quantmill, ladder):
    result = json.loads(quantmill("meta", "set", "--json", *ladder, "list", "[1,-2]").stdout)
    assert [file["path"] for file in result["files"]] == ladder[:3]
    assert [keys_of(name)["list"][1] for name in ladder[:3]] == [[1, -2]] * 3
    assert quantmill("meta", "remove", *ladder, "only.b").stdout.count("removed") == 2

    Path("out").mkdir()
    Path("value").write_text("mine")
    quantmill("meta", "set", *ladder, "general.name", "--from-file", "value", "-o", "out/")
    assert sorted(path.name for path in Path("out").iterdir()) == ladder
    assert "general.name" in keys_of(f"out/{ladder[2]}").keys() - keys_of(ladder[2]).keys()


def test_a_model_that_would_not_change_is_left_alone(quantmill, ladder):
    def stamps():
        return [(it.st_ino, it.st_ctime_ns) for it in map(os.stat, ladder)]

    Path("a.gguf").chmod(0o444)
    before = stamps()
    words = ["meta", "set", *ladder, "list", "[0]"]
    assert quantmill(*words).stdout.endswith("There is nothing to write.\n")
    result = json.loads(quantmill(*words, "--json").stdout)
    assert (result["files"], result["run"]["bytes_written"]) == ([], 0)
    assert [change["change"] for change in result["changes"]] == ["unchanged"] * 3
    assert stamps() == before

    quantmill("meta", "remove", *ladder, "only.b")
    assert [a == b for a, b in zip(stamps(), before, strict=True)] == [True, False, False, True]
    quantmill("meta", "set", "a.gguf", "list", "[0]", "-o", "copy.gguf")
    assert keys_of("copy.gguf") == keys_of("a.gguf")


def test_no_model_is_edited_unless_all_can_be(refused, ladder):
    refused('a.gguf: only.a: "x" is no value', "meta", "set", "b.gguf", "a.gguf", "only.a", "x")
    refused("absent.gguf", "meta", "set", "a.gguf", "absent.gguf", "key", 1)
    refused("where the KEY should be", "meta", "set", "a.gguf", "b.gguf", "general.name")
    refused("where the KEY should be", "meta", "remove", "a.gguf", "b.gguf")
    refused("quote the VALUE", "meta", "set", "a.gguf", "general.name", "My", "Model")
    refused("FOLDER/", "meta", "set", *ladder, "key", 1, "-o", "one.gguf")
    Path("sub").mkdir()
    Path("out").mkdir()
    write_model("sub/a.gguf", {})
    refused("a.gguf", "meta", "set", "a.gguf", "sub/a.gguf", "key", 1, "-o", "out/")
    assert list(Path("out").iterdir()) == []


def test_several_models_need_room_for_one_and_can_be_resumed(quantmill, fault):
    for name in ("a.gguf", "b.gguf", "c.gguf"):
        write_model(name, layers(1, "ffn_up", shape=(4096, 256)), {"key": 1})
    words = ["meta", "remove", "a.gguf", "b.gguf", "c.gguf", "key"]
    stop = fault("reserve", 1, "signal 2", FAULT_FREE=3 << 20)
    assert "the models before b.gguf are written" in quantmill(*words, env=stop, status=1).stderr
    assert ["key" in keys_of(name) for name in words[2:5]] == [False, True, True]
    quantmill(*words)
    assert not any("key" in keys_of(name) for name in words[2:5])
