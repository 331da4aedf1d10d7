"""Each kind of tokenizer, trained here, gives its own library's ids in llama.cpp."""

import base64
import functools
import itertools
import unicodedata

import pytest
import sentencepiece
from vocabularies import (
    LLAMA_PIECES,
    added,
    as_version_2,
    byte_characters,
    byte_level_model,
    byte_level_step,
    byte_level_tokenizer,
    character_tokenizer,
    library_ids,
    mixed_lines,
    sentencepiece_file,
    sequence,
    split,
)

SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = SUFFIX + "|" + LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES
QWEN2 = LLAMA3.replace("{1,3}", "")
QWEN35 = SUFFIX + "|" + LEAD + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + SPACES
O200K = f"{LEAD}{UPPER}*{LOWER}+{SUFFIX}?|{LEAD}{UPPER}+{LOWER}*{SUFFIX}?|"
O200K += r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES
TEKKEN = O200K.replace(SUFFIX + "?", "").replace("{1,3}", "")
KIMI = r"[\p{Han}]+|" + O200K.replace(r"\p{M}]", r"\p{M}&&[^\p{Han}]]").replace("n/]", "n]")
DEEPSEEK3 = r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|"""
DEEPSEEK3 += r"[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|" + SPACES
DEEPSEEK3 = DEEPSEEK3.replace(r"\r", "\r").replace(r"\n", "\n")  # As it is published.
DEEPSEEK_CJK = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
# The published class has more scripts between these ends.
CASED = "\\s?[A-Za-z\xb5\xc0-\xd6\xd8-\xf6\xf8-\u01ba\u0386\u0388-\u0481\u1e00-\u1f15"
CASED += "\U0001e900-\U0001e943]+"
SIGNS = "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+"
DEEPSEEK2 = ["[\r\n]", CASED, SIGNS, r"\s+$", DEEPSEEK_CJK]
SEED = SUFFIX + "|" + LEAD + r"\p{L}+|\p{N}{1}| ?[^\s\p{L}\p{N}\r\n]+|" + SPACES
BAILING = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|"
BAILING += r"\s*[\r\n]|\s+(?!\S)|\s+"
DIGITS = {"type": "Digits", "individual_digits": True}


def has_mark(line):
    return any(unicodedata.category(c)[0] == "M" for c in line)


def has_foreign_case(line):
    return any(c.isupper() and not c.isascii() for c in line) or has_mark(line)


def has_camel_case(line):
    return any(a.isalpha() and b.isupper() for a, b in itertools.pairwise(line)) or has_mark(line)


def never(line):
    return False


# The name, the steps, ignore_merges, and the lines on which llama.cpp itself deviates.
SPLITS = [
    ("gpt-2", [GPT2], False, never),
    ("smollm", [DIGITS, GPT2], False, never),
    ("llama-bpe", [LLAMA3], True, never),
    ("dbrx", [split(LLAMA3, "Removed", invert=True)], False, never),
    ("qwen2", [QWEN2], False, never),
    ("qwen35", [QWEN35], False, never),
    ("gpt-4o", [O200K], False, has_foreign_case),
    ("tekken", [TEKKEN], True, has_foreign_case),
    ("kimi-k2", [KIMI], False, has_camel_case),
    (
        "deepseek-v3",
        [r"\p{N}{1,3}", "[一-龥\u3040-ゟ゠-ヿ]+", DEEPSEEK3],
        False,
        lambda t: "~" in t,
    ),
    ("deepseek-llm", [*DEEPSEEK2, r"\p{N}+"], False, never),
    ("deepseek-coder", ["[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", DEEPSEEK_CJK, DIGITS], False, never),
    ("seed-coder", [SEED], False, never),
    ("bailingmoe", [BAILING], False, never),
    ("minicpm5", [r"\p{N}{1,3}", LLAMA3.replace("{1,3}", "+")], True, never),
]


def splitting(*steps, model=None):
    steps = [split(step) if isinstance(step, str) else step for step in steps]
    stage = sequence("pretokenizers", *steps, byte_level_step(use_regex=False))
    return byte_level_tokenizer(pre_tokenizer=stage, model=model)


def with_whole_word():
    """A model with a token that no merge makes."""
    ids = byte_level_model()["vocab"]
    return {"vocab": ids | {"Ġwindlass": len(ids)}}


def judge(tokenizer):
    return functools.partial(library_ids, tokenizer)


@pytest.mark.parametrize(
    ("name", "steps", "ignore", "deviates"), SPLITS, ids=[s[0] for s in SPLITS]
)
def test_the_structure_chooses_pre(convert, same_ids, name, steps, ignore, deviates):
    tokenizer = splitting(*steps, model=with_whole_word() | {"ignore_merges": ignore})
    converted = convert({"tokenizer.json": tokenizer})
    assert converted.keys()["pre"] == name
    lines = [line for line in mixed_lines() if not deviates(line)]
    same_ids(converted, [*lines, "a windlass"], judge(tokenizer))
    first = converted.path.read_bytes()
    assert convert({"tokenizer.json": as_version_2(tokenizer)}).path.read_bytes() == first


def test_ignore_merges_must_agree_only_where_it_matters(convert, refused_folder, same_ids):
    harmless = splitting(QWEN2, model={"ignore_merges": True})
    same_ids(convert({"tokenizer.json": harmless}), mixed_lines(), judge(harmless))
    harmful = splitting(QWEN2, model=with_whole_word() | {"ignore_merges": True})
    refused_folder('such as "Ġwindlass"', {"tokenizer.json": harmful})


def test_deepseek_2_may_cut_digits_that_no_merge_joins(convert, refused_folder, same_ids):
    refused_folder('"pre_tokenizer" is', {"tokenizer.json": splitting(*DEEPSEEK2, DIGITS)})
    merges = [(a, b) for a, b in byte_level_model()["merges"] if not (a[-1] + b[0]).isdecimal()]
    tokenizer = splitting(*DEEPSEEK2, DIGITS, model={"merges": merges})
    lines = [line for line in mixed_lines() if all(c.isascii() for c in line if c.isnumeric())]
    same_ids(convert({"tokenizer.json": tokenizer}), lines, judge(tokenizer))


def test_an_unknown_splitting_needs_a_name(convert, refused_folder):
    files = {"tokenizer.json": splitting(r" ?[^(\s|.,!?)]+")}
    refused_folder("--override-kv tokenizer.ggml.pre=str:NAME", files)
    assert convert(files, "--override-kv", "tokenizer.ggml.pre=str:bloom").keys()["pre"] == "bloom"


def test_vocab_and_merges_split_as_their_class_does(convert, refused_folder, same_ids):
    model = byte_level_model()
    merges = "\ufeff#version: 0.2\r\n" + "".join(f"{a} {b}\r\n" for a, b in model["merges"])
    files = {"vocab.json": model["vocab"], "merges.txt": merges}
    settings = {"tokenizer_config.json": {"tokenizer_class": "Qwen2Tokenizer"}}
    same_ids(convert(files | settings), mixed_lines(), judge(splitting(QWEN2)))
    refused_folder('how "llama" cuts a text into words', files)
    refused_folder('merges.txt: line 2 is "x y z"', files | {"merges.txt": "#\nx y z\n"})
    refused_folder("merges.txt: there are no merges", files | {"merges.txt": ""})


def test_tiktoken_ranks_become_merges(convert, same_ids):
    model = byte_level_model()
    byte_of = {character: byte for byte, character in enumerate(byte_characters())}
    texts = [base64.b64encode(bytes(map(byte_of.get, token))).decode() for token in model["vocab"]]
    settings = {"tokenizer_class": "TikTokenTokenizer", "eos_token": "[EOS]"}
    settings["added_tokens_decoder"] = {str(len(texts) + 1): added(0, "[EOS]")}
    ranks = "".join(f"{text} {rank}\n" for rank, text in enumerate(texts))
    converted = convert({"tiktoken.model": ranks, "tokenizer_config.json": settings})
    keys = converted.keys()
    assert keys["merges"] == [" ".join(pair) for pair in model["merges"]]
    assert keys["eos_token_id"] == len(texts) + 1
    lines = [line for line in mixed_lines() if not has_camel_case(line)]
    same_ids(converted, lines, judge(splitting(KIMI)))


@pytest.mark.parametrize(
    "options",
    [
        LLAMA_PIECES,
        LLAMA_PIECES | {"add_dummy_prefix": False, "user_defined_symbols": "<div,▁▁▁▁"},
        {"model_type": "unigram"},
        {"model_type": "unigram", "remove_extra_whitespaces": False, "add_dummy_prefix": False},
    ],
    ids=["llama", "gemma", "unigram", "unigram with all spaces"],
)
def test_sentencepiece(convert, same_ids, options):
    file = sentencepiece_file(**options)
    pieces = sentencepiece.SentencePieceProcessor(model_proto=file)
    judge = functools.partial(pieces.encode, add_bos=options["model_type"] == "bpe", num_threads=1)
    same_ids(convert({"tokenizer.model": file}), mixed_lines(), judge)


@pytest.mark.parametrize("save", [dict, as_version_2])
@pytest.mark.parametrize(("case", "prefix"), [("llama", True), ("llama", False), ("gemma4", False)])
def test_characters_from_tokenizer_json_alone(convert, same_ids, case, prefix, save):
    tokenizer = character_tokenizer(prefix)
    converted = convert({"tokenizer.json": save(tokenizer)}, case=case)
    assert converted.keys()["model"] == "llama"
    same_ids(converted, [*mixed_lines(), "one</s>two <s> three"], judge(tokenizer))


def test_gemma_4_keeps_line_ends_apart_and_shows_its_markup(convert, same_ids):
    tokenizer = character_tokenizer(prefix=False)
    model = tokenizer["model"]
    model["merges"] = [p for p in model["merges"] if "\n" not in "".join(p) or "".join(p) == "\n\n"]
    size = len(model["vocab"])
    tokenizer["added_tokens"] += [added(size, "<|channel>"), added(size + 1, "<turn|>")]
    converted = convert({"tokenizer.json": tokenizer}, case="gemma4")
    keys = converted.keys()
    assert (keys["model"], keys["token_type"][size : size + 2]) == ("gemma4", [4, 3])
    same_ids(converted, [*mixed_lines(), "one<|channel>two <turn|> three"], judge(tokenizer))


@pytest.mark.parametrize("save", [dict, as_version_2])
def test_metaspace(convert, same_ids, save):
    step = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
    tokenizer = character_tokenizer() | {"normalizer": None, "pre_tokenizer": step}
    # llama.cpp, like SentencePiece, also puts a space before a text that starts with one.
    lines = [line for line in mixed_lines() if not line.startswith(" ")]
    same_ids(convert({"tokenizer.json": save(tokenizer)}), lines, judge(tokenizer))


def test_sentencepiece_scores_count_only_for_the_same_tokens(convert):
    files = {"tokenizer.json": character_tokenizer()}
    from_merges = convert(files).keys()["scores"]
    file = sentencepiece_file(**LLAMA_PIECES)
    pieces = sentencepiece.SentencePieceProcessor(model_proto=file)
    own = [pieces.get_score(i) for i in range(3, len(pieces))]
    assert own != from_merges[3 : len(pieces)]
    assert own == convert(files | {"tokenizer.model": file}).keys()["scores"][3 : len(pieces)]
    stale = sentencepiece_file(**LLAMA_PIECES, split_digits=True)
    for other in (stale, "version https://git-lfs.github.com/spec/v1\n"):
        assert convert(files | {"tokenizer.model": other}).keys()["scores"] == from_merges


def word_piece_tokenizer():
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "mill", "##s", "##mill", "#", "###", "-"]
    model = {"type": "WordPiece", "vocab": {word: i for i, word in enumerate(words)}}
    flags = {
        "clean_text": True,
        "handle_chinese_chars": True,
        "lowercase": True,
        "strip_accents": None,
    }
    return {
        "version": "1.0",
        "added_tokens": [added(i, word) for i, word in enumerate(words[:4])],
        "normalizer": {"type": "BertNormalizer"} | flags,
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": model
        | {
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }


def test_words_added_to_word_piece(convert, libllama):
    tokenizer = word_piece_tokenizer()
    tokenizer["added_tokens"] += [
        added(11, "grist", special=False, normalized=True),
        added(12, "mill-race", special=False, normalized=True),
    ]
    converted = convert({"tokenizer.json": tokenizer}, case="bert")
    assert converted.keys()["token_type_count"] == 2
    lines = ["The Grist mills", "the mill-race # themill", "a mill"]
    assert libllama.tokenize(converted.path, lines, add_special=True) == library_ids(
        tokenizer, lines
    )


def test_a_word_that_vocab_txt_repeats_has_its_last_id(convert, libllama):
    converted = convert(
        {"vocab.txt": "[UNK]\r\n[CLS] \r\n[SEP]\r\nmill\r\nthe\t\r\nmill\r\n\r\n"}, case="bert"
    )
    assert libllama.tokenize(converted.path, ["the mill"], add_special=True) == [[1, 4, 5, 2]]


def changed(tokenizer, model=None, **stages):
    return {"tokenizer.json": tokenizer | stages | {"model": tokenizer["model"] | (model or {})}}


def pieces_with(**options):
    return {"tokenizer.model": sentencepiece_file(**LLAMA_PIECES | options)}


def bytes_with(**changes):
    return changed(byte_level_tokenizer(), **changes)


def characters_with(**changes):
    return changed(character_tokenizer(), **changes)


def without_byte_token():
    ids = character_tokenizer()["model"]["vocab"]
    del ids["<0xE4>"]
    return characters_with(model={"vocab": ids})


SPLITTER = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}
REFUSALS = {
    "there is no tokenizer": dict,
    '"version" is "3.0"': lambda: bytes_with(version="3.0"),
    '"model.type" is "WordLevel"': lambda: bytes_with(model={"type": "WordLevel"}),
    '"normalizer" is {"type": "NFKC"}': lambda: bytes_with(normalizer={"type": "NFKC"}),
    '"add_prefix_space": true': lambda: bytes_with(pre_tokenizer=byte_level_step(prefix=True)),
    '"piece_normalizer" is': lambda: bytes_with(piece_normalizer={"type": "PrefixSpace"}),
    '"model.end_of_word_suffix"': lambda: bytes_with(model={"end_of_word_suffix": "</w>"}),
    '"model.merges[1]" is "q q"': lambda: bytes_with(
        model={"merges": ["t h", "q q"], "vocab": {"th": 0}}
    ),
    '"model.vocab.b" has the id 0': lambda: bytes_with(model={"vocab": {"a": 0, "b": 0}}),
    "embedding has only 1500 rows": lambda: bytes_with(model={"vocab": {"a": 1500}}),
    'the token "a" has two ids': lambda: bytes_with(added_tokens=[added(1499, "a")]),
    "the NUL in token 1499": lambda: bytes_with(added_tokens=[added(1499, "a\0b")]),
    '"model.byte_fallback" is off': lambda: characters_with(model={"byte_fallback": False}),
    "no merge makes the token": lambda: characters_with(model={"merges": []}),
    '"split": true': lambda: characters_with(pre_tokenizer=SPLITTER),
    "needs the byte token <0xE4>": without_byte_token,
    '"pre_tokenizer" is {"type": "Whitespace"}': lambda: changed(
        word_piece_tokenizer(), pre_tokenizer={"type": "Whitespace"}
    ),
    "no token for unknown characters": lambda: {"vocab.txt": "[CLS]\n[SEP]\na\n"},
    "BPE without byte_fallback": lambda: pieces_with(byte_fallback=False),
    "BPE with a normalization rule": lambda: pieces_with(normalization_rule_name="nmt_nfkc"),
    "BPE with remove_extra_whitespaces": lambda: pieces_with(remove_extra_whitespaces=True),
    "Unigram with byte_fallback": lambda: pieces_with(model_type="unigram"),
    "treat_whitespace_as_suffix": lambda: pieces_with(treat_whitespace_as_suffix=True),
    "not a whole SentencePiece model": lambda: {
        "tokenizer.model": sentencepiece_file(**LLAMA_PIECES)[:-9]
    },
    'tiktoken.model: line 2 is "Y 1"': lambda: {"tiktoken.model": "YQ== 0\nY 1\n"},
    "only a Git LFS pointer": lambda: {
        "tokenizer.json": "version https://git-lfs.github.com/spec/v1"
    },
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_what_llama_cpp_would_split_differently_is_refused(refused_folder, cause):
    refused_folder(cause, REFUSALS[cause]())
