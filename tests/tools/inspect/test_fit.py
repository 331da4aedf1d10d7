"""What verify says of keys, tokens and tensors that disagree, with llama.cpp as the judge."""

import json
import random
import shutil
import struct
from pathlib import Path

import gguf
import numpy as np
import pytest
from libllama import LlamaError
from model_files import layers, write_model

TOKENS = [1, 7, 42, 99]
COUNTS = [
    "block_count",
    "embedding_length",
    "feed_forward_length",
    "attention.head_count",
    "attention.head_count_kv",
    "expert_count",
    "vocab_size",
]


def write_without(reader, names, path):
    """The model less some tensors. gguf-py's writer would take ten times as long."""
    tensors = [tensor for tensor in reader.tensors if tensor.name not in names]
    header = bytearray(reader.data[: reader.tensors[0].field.offset])
    header[8:16] = struct.pack("<Q", len(tensors))
    offset = 0
    for tensor in tensors:
        header += b"".join(part.tobytes() for part in tensor.field.parts[:-1])
        header += struct.pack("<Q", offset)
        offset += tensor.n_bytes + -tensor.n_bytes % 32
    with Path(path).open("wb") as file:
        for part in (bytes(header), *(tensor.data.tobytes() for tensor in tensors)):
            file.write(part + bytes(-len(part) % 32))
    return path


def write_changed(reader, key, change, path):
    """The model with change(value) for a key of one u32. None if it has no such key."""
    field = reader.fields.get(key)
    if field is None or field.types != [gguf.GGUFValueType.UINT32]:
        return None
    data = bytearray(reader.data)
    end = field.offset + sum(part.nbytes for part in field.parts)
    data[end - 4 : end] = struct.pack("<I", change(field.contents()))
    Path(path).write_bytes(data)
    return path


@pytest.fixture(scope="session")
def findings(quantmill):
    def errors_of(model):
        return json.loads(quantmill("verify", "--json", "-t", 1, model, status=None).stdout)[
            "errors"
        ]

    return errors_of


@pytest.fixture(scope="session")
def runs(libllama):
    def is_run(model):
        try:
            return bool(np.isfinite(libllama.logits(model, TOKENS)).all())
        except LlamaError:
            return False

    return is_run


def test_no_architecture_raises_a_false_alarm(quantmill, architectures):
    result = json.loads(quantmill("verify", "--json", *architectures).stdout)
    assert [model["errors"] for model in result["models"]] == [[]] * len(architectures)


def test_a_finding_in_any_architecture_is_a_file_that_llama_cpp_refuses_or_misruns(
    architectures, findings, runs, libllama, in_memory_folder
):
    chance = random.Random(1)
    found = refused = 0
    for model in architectures:
        reader = gguf.GGUFReader(model)
        name = chance.choice(reader.tensors).name
        key = f"{model.stem.rsplit('-', 1)[0]}.{chance.choice(COUNTS)}"
        for harm, harmed in [
            (name, write_without(reader, {name}, "less.gguf")),
            (key, write_changed(reader, key, lambda value: value + 1, "other.gguf")),
        ]:
            if harmed is not None:
                errors, is_refused = findings(harmed), not runs(harmed)
                if errors and not is_refused:
                    sound = libllama.logits(model, TOKENS)
                    assert (libllama.logits(harmed, TOKENS) != sound).any(), (model.name, harm)
                found += bool(errors) and is_refused
                refused += is_refused
    assert found > 0.8 * refused > 100


@pytest.mark.parametrize("family", ["llama", "moe"])
def test_each_missing_tensor_is_named(request, family, findings, runs, libllama):
    model = request.getfixturevalue(family)
    assert (findings(model), runs(model)) == ([], True)
    reader = gguf.GGUFReader(model)
    for tensor in reader.tensors:
        errors = findings(write_without(reader, {tensor.name}, "less.gguf"))
        assert [error.split(": ")[1] for error in errors] == [tensor.name] * len(errors)
        if runs("less.gguf"):
            # An embedding may serve as the output. Without one of its gates, a model runs wrongly.
            assert bool(errors) == (tensor.name != "output.weight")
            assert (libllama.logits("less.gguf", TOKENS) != libllama.logits(model, TOKENS)).any()
        else:
            assert errors


@pytest.mark.parametrize(
    ("key", "change", "finding"),
    [
        ("block_count", 1, "is 3, but there are tensors of only 2 layers"),
        ("block_count", -1, "is 1, but there are tensors of 2 layers"),
        ("embedding_length", 32, 'but tensor "token_embd.weight" has the shape'),
        ("feed_forward_length", 32, 'but tensor "blk.0.ffn_down.weight" has the shape'),
        ("attention.head_count", 4, "values for each head, but tensor"),
        ("attention.head_count_kv", -1, 'but tensor "blk.0.attn_k.weight" has the shape'),
    ],
)
def test_a_count_that_the_tensors_belie(llama, findings, runs, key, change, finding):
    write_changed(gguf.GGUFReader(llama), f"llama.{key}", lambda value: value + change, "m.gguf")
    assert finding in "\n".join(findings("m.gguf"))
    assert not runs("m.gguf")


def test_other_keys_that_llama_cpp_refuses(quantmill, llama, moe, findings, runs):
    tokens = json.loads(quantmill("meta", "get", llama, "tokenizer.ggml.tokens").stdout)
    experts = gguf.GGUFReader(moe).fields["general.architecture"].contents() + ".expert"
    for model, action, key, value, finding in [
        (llama, "remove", "llama.context_length", [], "missing: llama.context_length"),
        (llama, "remove", "llama.block_count", [], "missing: llama.block_count"),
        (llama, "remove", "tokenizer.ggml.model", [], "missing: tokenizer.ggml.model"),
        (llama, "set", "llama.feed_forward_length", ["[1]", "--type=u32[]"], "has 1 items, but"),
        (llama, "set", "tokenizer.ggml.token_type", ["[1]"], "has 1 items, but the vocabulary"),
        (llama, "set", "tokenizer.ggml.tokens", [json.dumps(tokens[:-1])], "the vocabulary has"),
        (llama, "set", "tokenizer.ggml.tokens", [json.dumps([*tokens[:-1], tokens[9]])], "both"),
        (moe, "set", f"{experts}_count", [64], "expert_count is 64, but tensor"),
        (moe, "set", f"{experts}_used_count", [0], "expert_used_count is 0, but"),
        (llama, "set", "llama.attention.key_length", [8], "with 8 values for each head"),
        (moe, "set", f"{experts}_used_count", [999], "expert_used_count is 999, but"),
    ]:
        quantmill("meta", action, model, key, *value, "-fo", "m.gguf")
        assert finding in "\n".join(findings("m.gguf"))
        assert not runs("m.gguf")


def test_a_layer_that_is_gone_is_one_finding(llama, findings, runs):
    reader = gguf.GGUFReader(llama)
    write_without(reader, {t.name for t in reader.tensors if "blk.0." in t.name}, "m.gguf")
    assert findings("m.gguf") == ["llama.block_count is 2, but no tensor is of layer 0"]
    assert not runs("m.gguf")


def test_a_special_token_beyond_the_vocabulary(quantmill, llama, findings, libllama):
    size = len(json.loads(quantmill("meta", "get", llama, "tokenizer.ggml.tokens").stdout))
    shutil.copy(llama, "m.gguf")
    for token in (size - 1, size):
        quantmill("meta", "set", "m.gguf", "tokenizer.ggml.eos_token_id", token)
        is_heeded = libllama.special_tokens("m.gguf")["eos"] == token
        assert is_heeded == (findings("m.gguf") == []) == (token < size)
    assert findings("m.gguf")[0].startswith(f"tokenizer.ggml.eos_token_id is {size}, but")

    # Published models have these, and run well.
    quantmill("meta", "set", llama, "tokenizer.ggml.padding_token_id", size, "-fo", "m.gguf")
    quantmill("meta", "set", "m.gguf", "tokenizer.ggml.eot_token_id", 2**32 - 1)
    assert quantmill("verify", "m.gguf").stdout.endswith("errors: 0, warnings: 2)\n")


def test_what_is_no_whole_model_need_not_fit(llama, findings):
    reader = gguf.GGUFReader(llama)
    assert findings(write_without(reader, {t.name for t in reader.tensors}, "vocabulary")) == []
    assert findings(write_model("some", layers(2, "ffn_up"), {"llama.block_count": 5})) == []
    keys = {"llama.block_count": 2**32 - 1, "llama.embedding_length": 1}
    assert (
        findings(write_model("adapter", layers(1, "up"), keys | {"general.type": "adapter"})) == []
    )
    assert findings(write_model("model", layers(1, "up"), keys)) != []


def test_a_template_that_is_a_files_name(findings):
    model = write_model("m.gguf", {}, {"tokenizer.chat_template": "chat_template.jinja"})
    assert findings(model) == [
        'tokenizer.chat_template is only a file\'s name: "chat_template.jinja"'
    ]


def test_an_imatrix_of_llama_cpp_is_sound(quantmill, peer, llama, source_dir):
    text = source_dir / "LICENSE"
    peer("llama-imatrix", "-m", llama, "-f", text, "-c", 32, "--chunks", 2, "-t", 1, "-o", "i.gguf")
    assert any(np.isnan(tensor.data).any() for tensor in gguf.GGUFReader("i.gguf").tensors)
    assert quantmill("verify", "i.gguf").stdout.endswith("errors: 0, warnings: 0)\n")
