"""How texts become sequences, seen through the base's perplexity on them."""

import json
import re
from pathlib import Path

import pytest

CHATML = "{% for m in messages %}<|im_start|>{{m.role}}\n{{m.content}}<|im_end|>\n{% endfor %}"
TURNS = [("user", "What is a quant, née “quantum”?"), ("assistant", "A smaller model.")]


@pytest.fixture(scope="module")
def prose(source_dir):
    return (source_dir / "LICENSE").read_text()


@pytest.fixture
def read(evaluation, llama):
    """read(content, ..., flags=[]): the sequences, scored tokens and perplexity of such files."""

    def measure(*contents, flags=(), model=llama, suffix=".txt"):
        texts = []
        for number, content in enumerate(contents):
            data = content if isinstance(content, bytes) else content.encode()
            Path(f"{number}{suffix}").write_bytes(data)
            texts += ["--text", f"{number}{suffix}"]
        result = evaluation(model, model, *texts, *flags)
        return result["sequences"], result["tokens"], result["base"]["perplexity"]

    return measure


@pytest.fixture
def with_template(quantmill, llama):
    def make(template):
        setting = f"tokenizer.chat_template=str:{template}"
        quantmill("quantize", "--override-kv", setting, llama, "chat.gguf", "COPY")
        return "chat.gguf"

    return make


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def test_a_text_from_windows_or_a_pipe_is_the_same(read, evaluation, llama, prose):
    expected = read(prose)
    assert read("\ufeff" + prose.replace("\n", "\r\n")) == expected
    piped = evaluation(llama, llama, "--text", "/dev/stdin", input=prose)
    assert piped["base"]["perplexity"] == expected[2]


def test_a_block_may_end_within_a_character_or_a_line_end(run_eval, llama):
    for shift in range(6):
        Path("a.txt").write_bytes(("x" * shift + "🙂\r\n" * 5000).encode() + b"\xff")
        assert "line 5001 " in run_eval(llama, llama, "--text", "a.txt", status=1).stderr


def test_only_what_is_used_is_read(read, run_eval, llama, prose):
    huge = (prose * (17_000_000 // len(prose))).encode() + b"\xff"
    assert read(prose, flags=["--chunks", 3]) == read(huge, flags=["--chunks", 3])
    assert "--chunks" in run_eval(llama, llama, "--text", "0.txt", status=1).stderr


def test_files_share_the_chunks_and_a_short_one_leaves_its_share(read, prose):
    def surprise(*contents, chunks):
        sequences, _, perplexity = read(*contents, flags=["--chunks", chunks])
        assert sequences == chunks
        return perplexity**chunks

    other = prose.upper()
    expected = surprise(prose, chunks=2) * surprise(other, chunks=2)
    assert surprise(prose, other, chunks=4) == pytest.approx(expected, rel=1e-3)
    short = next(other[:size] for size in range(400, 0, -40) if read(other[:size])[0] == 1)
    expected = surprise(short, chunks=1) * surprise(prose, chunks=3)
    assert surprise(short, prose, chunks=4) == pytest.approx(expected, rel=1e-3)


def test_records_that_share_a_batch_are_scored_as_if_alone(read, prose):
    records = [{"text": prose[:size]} for size in (12, 40, 25)]
    alone = [read(lines(record)) for record in records]
    sequences, tokens, perplexity = read(lines(*records))
    assert (sequences, tokens) == (3, sum(part[1] for part in alone))
    expected = 1
    for _, count, part in alone:
        expected *= part ** (count / tokens)
    assert perplexity == pytest.approx(expected, rel=0.01)


def test_markers_are_special_tokens(read):
    # With the opening there are 21 tokens, of which the second half but the last is scored.
    assert read(lines({"text": "</s>" * 20}))[:2] == (1, 10)
    assert read(lines({"text": "<s>" + "</s>" * 20}))[:2] == (1, 10)


def test_conversations_go_through_the_template(read, with_template):
    model = with_template(CHATML)
    spelt = "".join(f"<|im_start|>{role}\n{words}<|im_end|>\n" for role, words in TURNS)
    expected = read(lines({"text": spelt}), model=model)
    speakers = {"user": "human", "assistant": "gpt"}
    for record in [
        {"id": 1, "messages": [{"role": r, "content": w} for r, w in TURNS]},
        {"messages": [{"role": r, "content": [{"type": "text", "text": w}]} for r, w in TURNS]},
        {"conversations": [{"from": speakers[r], "value": w} for r, w in TURNS]},
    ]:
        assert read(lines(record), model=model) == expected
    untidy = "\ufeff\r\n" + json.dumps(record) + " \r\n \r\n"
    assert read(untidy, model=model, suffix=".jsonl") == expected


def test_a_chat_model_also_writes_conversations(evaluation, with_template, llama):
    plain = evaluation(llama, llama, "--chunks", 4)["base"]["perplexity"]
    unknown = evaluation(with_template("{{ x }}"), llama, "--chunks", 4)["base"]["perplexity"]
    Path("chat.gguf").unlink()
    chat = evaluation(with_template(CHATML), llama, "--chunks", 4)["base"]["perplexity"]
    assert plain == unknown != chat


TALK = lines({"messages": [{"role": "user", "content": "Hello"}]}).encode()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"one\n" * 5000 + "twö ".encode() + b"\xe9", r"not UTF-8: line 5001 .* at column 5"),
        ("Hello".encode("utf-16"), "UTF-16"),
        (b"", "do not fill one chunk"),
        (b'{"text": "Hello"}\n\n{"text": \n', "line 3: this is not JSON"),
        (b'{"text": "Hello"}\n{"prompt": "Hello"}\n', 'line 2: a line needs .*"messages"'),
        (b'{"messages": [{"content": "Hello"}]}', 'line 1: a message needs a "role"'),
        (b"[\n  " + TALK + b"]", "must be JSON Lines"),
        (TALK, "line 1: libllama does not know the model's chat template"),
    ],
    ids=range(8),
)
def test_a_bad_text_is_refused_by_name_and_place(run_eval, with_template, content, cause):
    Path("bad.txt").write_bytes(content)
    model = with_template("{{ x }}")
    errors = run_eval(model, model, "--text", "bad.txt", status=1).stderr
    assert re.search(f"bad.txt.*{cause}", errors)
