"""Added tokens, the tokens around a text, those that end a reply, and chat templates."""

import pytest
from vocabularies import (
    added,
    byte_level_model,
    byte_level_step,
    byte_level_tokenizer,
    library_ids,
    sequence,
    template,
)

MARKS = ["<start>", "<stop>", "<turn>", "<tool>", "<more>", "<|im_end|>"]
NAMED = {"bos_token": "<start>", "eos_token": {"content": "<stop>"}}
NORMAL, CONTROL, USER_DEFINED, UNUSED = 1, 3, 4, 5


def id_of(mark):
    return len(byte_level_model()["vocab"]) + MARKS.index(mark)


def files_with(settings=None, **stages):
    return {
        "tokenizer.json": byte_level_tokenizer(*MARKS, **stages),
        "tokenizer_config.json": NAMED | (settings or {}),
    }


def around(single):
    return template(single, {mark: id_of(mark) for mark in MARKS})


def test_added_tokens_and_padding(convert):
    settings = {
        "1490": added(0, "<think>", special=False),
        "1491": added(0, "<|unmarked|>", special=False),
        "1492": added(0, "a▁b é", special=False),
        "1493": added(0, "[PAD1494]"),
        "1500": added(0, "<image>"),
    }
    converted = convert(files_with({"added_tokens_decoder": settings}))
    keys = converted.keys()
    assert list(zip(keys["tokens"], keys["token_type"], strict=True))[1489:1495] == [
        ("[PAD1489]", UNUSED),
        ("<think>", USER_DEFINED),
        ("<|unmarked|>", CONTROL),
        ("a▁b é", USER_DEFINED),
        ("[PAD1494]", CONTROL),
        ("[PAD1494]_", UNUSED),
    ]
    assert (len(keys["tokens"]), keys["token_type"][0]) == (1500, NORMAL)
    assert 'no row for the added token "<image>"' in converted.log


def test_the_oldest_files_name_added_and_special_tokens(convert):
    files = {
        "vocab.json": {"a": 0, "b": 1, "ab": 2},
        "merges.txt": "a b",
        "added_tokens.json": {"[end]": 3, "[word]": 4, "[role]": 5},
        "special_tokens_map.json": {"eos_token": "[end]", "additional_special_tokens": ["[role]"]},
        "tokenizer_config.json": {"tokenizer_class": "GPT2Tokenizer", "eos_token": "a"},
    }
    keys = convert(files).keys()
    assert (keys["eos_token_id"], keys["merges"]) == (3, ["a b"])
    assert keys["token_type"][:6] == [NORMAL] * 3 + [CONTROL, USER_DEFINED, CONTROL]


@pytest.mark.parametrize("single", ["$A", "<start> $A", "$A <stop>", "<tool> $A <turn>"])
def test_the_post_processor_decides_what_encloses_a_text(convert, libllama, single):
    stage = sequence("processors", byte_level_step(), around(single))
    contrary = {"add_bos_token": single[0] == "$", "add_eos_token": single[-1] == "A"}
    files = files_with(contrary, post_processor=stage)
    path = convert(files).path
    expected = library_ids(files["tokenizer.json"], ["the mill"])
    assert libllama.tokenize(path, ["the mill"], add_special=True) == expected
    assert id_of("<stop>") in libllama.special_tokens(path)["stops"]


def test_without_a_post_processor_the_settings_decide(convert):
    assert not convert(files_with()).keys()["add_bos_token"]
    keys = convert(files_with({"add_bos_token": True})).keys()
    assert (keys["add_bos_token"], keys["add_eos_token"]) == (True, False)


def test_two_tokens_before_a_text_need_a_chat_template(convert, refused_folder):
    files = files_with(post_processor=around("<start> <tool> $A"))
    refused_folder('"post_processor.single" is', files)
    converted = convert(files | {"chat_template.jinja": "<start><tool>{{ messages }}"})
    assert not converted.keys()["add_bos_token"]
    assert "starts a text with 2 tokens" in converted.log


def test_ids_come_from_texts_before_the_config(convert):
    config = {"bos_token_id": 1, "pad_token_id": id_of("<more>"), "sep_token_id": -1}
    files = files_with(role_to_token={"mask_token": "<tool>"})
    keys = convert(files, config=config).keys()
    assert {key: value for key, value in keys.items() if key.endswith("_id")} == {
        "bos_token_id": id_of("<start>"),
        "eos_token_id": id_of("<stop>"),
        "padding_token_id": id_of("<more>"),
        "mask_token_id": id_of("<tool>"),
    }


def test_every_eos_of_the_generation_config_ends_a_reply(convert, libllama):
    stops = [id_of(mark) for mark in ("<|im_end|>", "<turn>", "<stop>", "<tool>")]
    converted = convert(files_with() | {"generation_config.json": {"eos_token_id": stops}})
    assert libllama.special_tokens(converted.path)["stops"] == set(stops)
    assert "none is left" not in converted.log
    more = {"generation_config.json": {"eos_token_id": [*stops, id_of("<more>")]}}
    assert 'none is left for "<more>"' in convert(files_with() | more).log


def test_glm_stops_where_the_user_or_a_tool_speaks(convert, libllama):
    tokenizer = byte_level_tokenizer("<|endoftext|>", "<|user|>", "<|observation|>")
    path = convert({"tokenizer.json": tokenizer}, case="glm4-moe").path
    assert libllama.special_tokens(path)["stops"] == {t["id"] for t in tokenizer["added_tokens"]}


def test_chat_templates_in_the_order_of_transformers(convert):
    def templates(files):
        return convert(files).keys("tokenizer.chat_template")

    listed = [{"name": "default", "template": "A"}, {"name": "tool-use", "template": "B"}]
    files = files_with({"chat_template": listed})
    assert templates(files) == {"": "A", ".tool_use": "B", "s": ["tool_use"]}
    files["chat_template.jinja"] = ""
    files["chat_template.json"] = {"chat_template": "C\r\n"}
    assert templates(files) == {"": "C\r\n"}
    files["chat_template.jinja"] = "\ufeff{{ é }}\r\n"
    files["additional_chat_templates/rag.jinja"] = "E"
    files["additional_chat_templates/notes.txt"] = "F"
    assert templates(files) == {"": "{{ é }}\n", ".rag": "E", "s": ["rag"]}
