"""Texts, and small tokenizers trained on them, for the tests of conversion."""

import copy
import functools
import io
import json
import random
import shutil

import numpy as np
import sentencepiece
import tokenizers
from checkpoints import random_tensors, write_checkpoint, write_json

PHRASES = """\
The mill turns; it's turning, they've said, and WE'LL SEE. I'm sure he'd go, DON'T you think?
for (int i = 0; i < 1024; ++i) { total += x[i] * 3.14159; } // camelCaseName HTTPServer
def parse_line(self, *args): return {"key": [1, 22, 333, 4444]} if a != b else None # a/b/c
<div class="row">&amp;</div> $HOME/.cache ~/bin a^b|c `ls` https://example.org/?q=1&r=2 ->> ...
Größe Straße Übung café naïve Élan señor año Łódź cœur İstanbul Việt tiếng
Мельница мелет зерно Привет мир Ο μύλος αλέθει Σιτάρι
水车 磨坊 在转动。 你好，世界！ 風車が回る カタカナ ひらがな 방앗간 안녕하세요
طاحونة الماء تدور שלום עולם चक्की चलती है नमस्ते โรงสี ข้าว
😀 🚀✨ 👍🏽 €99 ±5 °C ½ x² ٣٤٥ １２３ “quoted” — … « » 2027-01-02 1,000,000 007
cafe\u0301 man\u0303ana"""
GAPS = [" "] * 12 + ["", "", "  ", "    ", "\n", "\n\n", "\t", " \n", "\r\n", "\u00a0"]


@functools.cache
def mixed_lines(count=1000, seed=1):
    """Prose, code and many scripts, with all kinds of white space."""
    chance = random.Random(seed)
    topics = [line.split(" ") for line in PHRASES.splitlines()]

    def line():
        words = [word for topic in chance.sample(topics, 2) for word in topic]
        parts = [chance.choice(GAPS) + chance.choice(words) for _ in range(chance.randint(1, 9))]
        text = "".join(parts) + chance.choice([""] * 20 + GAPS)
        return text.lstrip() if chance.random() < 0.8 else text

    return [line() for _ in range(count)]


def byte_characters():
    plain = {*range(33, 127), *range(161, 173), *range(174, 256)}
    others = iter(range(256, 324))
    return [chr(byte if byte in plain else next(others)) for byte in range(256)]


@functools.cache
def byte_level_model():
    """BPE trained on whole lines. Its merges cross words, so each wrong cut changes the ids."""
    tokens, merges = byte_characters(), []
    text = np.frombuffer("".join(mixed_lines(600, seed=2)).encode(), np.uint8).astype(np.int64)
    while len(merges) < 1200:
        pairs, counts = np.unique(text[:-1] << 16 | text[1:], return_counts=True)
        left, right = divmod(int(pairs[counts.argmax()]), 1 << 16)
        places = np.flatnonzero((text[:-1] == left) & (text[1:] == right)).tolist()
        joined = []
        for place in places:
            if not joined or place > joined[-1] + 1:
                joined.append(place)
        text[joined] = len(tokens)
        text = np.delete(text, np.add(joined, 1))
        merges.append([tokens[left], tokens[right]])
        tokens.append(tokens[left] + tokens[right])
    return {"type": "BPE", "vocab": {t: i for i, t in enumerate(tokens)}, "merges": merges}


def added(number, text, special=True, **flags):
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": number, "content": text, "special": special} | plain | flags


def sequence(kind, *steps):
    return {"type": "Sequence", kind: list(steps)}


def split(expression, behavior="Isolated", invert=False):
    pattern = {"Regex": expression}
    return {"type": "Split", "pattern": pattern, "behavior": behavior, "invert": invert}


def byte_level_step(use_regex=True, prefix=False):
    step = {"type": "ByteLevel", "trim_offsets": True}
    return step | {"use_regex": use_regex, "add_prefix_space": prefix}


def template(single, ids):
    """template("<s> $A", {"<s>": 1}): a post-processor."""

    def items(words):
        kinds = [("Sequence", w[1:]) if w[0] == "$" else ("SpecialToken", w) for w in words.split()]
        return [{kind: {"id": name, "type_id": 0}} for kind, name in kinds]

    return {
        "type": "TemplateProcessing",
        "single": items(single),
        "pair": items(single + " $B"),
        "special_tokens": {t: {"id": t, "ids": [i], "tokens": [t]} for t, i in ids.items()},
    }


def byte_level_tokenizer(*specials, model=None, **stages):
    """A tokenizer.json like GPT-2's, with these special tokens after the others."""
    model = copy.deepcopy(byte_level_model()) | (model or {})
    texts = specials or ["<|endoftext|>"]
    return {
        "version": "1.0",
        "added_tokens": [added(len(model["vocab"]) + i, text) for i, text in enumerate(texts)],
        "pre_tokenizer": byte_level_step(),
        "model": model,
    } | stages


LLAMA_PIECES = {
    "model_type": "bpe",
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
}


@functools.cache
def sentencepiece_file(**options):
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(mixed_lines(600, seed=2)),
        model_writer=file,
        vocab_size=700,
        hard_vocab_limit=False,
        character_coverage=0.99,
        num_threads=1,
        minloglevel=2,
        **options,
    )
    return file.getvalue()


def character_tokenizer(prefix=True):
    """A tokenizer.json like Llama 2's, or without `prefix` like Gemma's.

    As in Transformers, each way to make a piece of two others is a merge.
    """
    pieces = sentencepiece.SentencePieceProcessor(model_proto=sentencepiece_file(**LLAMA_PIECES))
    ids = {pieces.id_to_piece(i): i for i in range(len(pieces))}
    halves = [[text[:i], text[i:]] for text in ids for i in range(1, len(text))]
    merges = [pair for pair in halves if pair[0] in ids and pair[1] in ids]
    steps = [{"type": "Prepend", "prepend": "▁"}] * prefix
    steps += [{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    model = {"type": "BPE", "vocab": ids, "merges": merges}
    return {
        "version": "1.0",
        "added_tokens": [added(i, text) for i, text in enumerate(["<unk>", "<s>", "</s>"])],
        "normalizer": sequence("normalizers", *steps),
        "post_processor": template("<s> $A", {"<s>": 1}),
        "model": model | {"byte_fallback": True, "unk_token": "<unk>"},
    }


def as_version_2(tokenizer):
    """The same tokenizer as the `tokenizers` library saves it since its release 1.0."""
    saved = json.loads(tokenizers.Tokenizer.from_str(json.dumps(tokenizer)).to_str())
    assert saved["version"] == "2.0"
    return saved


def library_ids(tokenizer, lines):
    """What the `tokenizers` library makes of each line, with its special tokens."""
    compiled = tokenizers.Tokenizer.from_str(json.dumps(tokenizer)).compile()
    return [list(compiled.encode(line, padding=None, truncation=None).ids) for line in lines]


def write_folder(folder, files, rows=1500, case="llama-tied", config=None):
    """A checkpoint whose embedding has `rows`, with only these tokenizer files.

    A file is JSON, text, bytes or a path to copy.
    """
    tensors = random_tensors(case)
    for name, tensor in tensors.items():
        if "embed_tokens" in name or "word_embeddings" in name or name == "lm_head.weight":
            tensors[name] = np.zeros((rows, tensor.shape[1]), np.float16)
    unset = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"))
    config = unset | {"vocab_size": rows, "vocab_size_per_layer_input": rows} | (config or {})
    shutil.rmtree(folder, ignore_errors=True)
    folder = write_checkpoint(folder, case, config=config, tensors=tensors)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        (folder / name).unlink()
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if isinstance(content, dict):
            write_json(folder / name, content)
        elif isinstance(content, str | bytes):
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            shutil.copyfile(content, folder / name)
    return folder
