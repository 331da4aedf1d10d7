"""quantmill report"""

import json
import math
import os
import re
import shutil
from html.parser import HTMLParser
from itertools import combinations, pairwise
from pathlib import Path
from urllib.parse import unquote

import pytest
from checkpoints import write_checkpoint
from model_files import layers, relative_error, tensors_of, values_of, write_model

NAMES = ["m-Q4_0.gguf", "m-Q5_0.gguf", "m-Q8_0.gguf"]


class Elements(HTMLParser):
    """Each element of a page as a dict of its attributes, with its `tag` and all its `text`."""

    def __init__(self, path):
        super().__init__()
        self.all, self._open = [], []
        self.feed(Path(path).read_text(encoding="utf-8"))
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.all.append({**dict(attrs), "tag": tag, "text": ""})
        if tag not in ("meta", "br"):
            self._open.append(self.all[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()["tag"] == tag

    def handle_data(self, data):
        for element in self._open:
            element["text"] += data

    def of(self, tag, having="tag"):
        return [each for each in self.all if each["tag"] == tag and having in each]


@pytest.fixture
def quants(quantmill):
    write_model("m.gguf", layers(2, "attn_v", "ffn_down", shape=(32, 256)))
    Path("q").mkdir()
    quantmill("quantize", "m.gguf", "q/", "Q8_0,Q4_0,Q5_0")
    return [Path("q", name) for name in NAMES]


@pytest.fixture
def report(quantmill):
    return lambda *words: json.loads(quantmill("report", "--json", *words).stdout)


def evaluation(path, losses, **members):
    """Writes the members of eval's JSON that a report reads, for a KLD by file."""
    files = [
        {"path": str(file), "bytes": Path(file).stat().st_size, "kld": kld, "kld_error": kld / 10}
        for file, kld in losses.items()
    ]
    whole = {"base": {"path": "/home/me/m.gguf", "perplexity": 9}, "texts": [], "tokens": 510}
    Path(path).write_text(json.dumps(whole | {"files": files} | members))
    return path


def klds(answer):
    return [[loss and loss["kld"] for loss in file["losses"]] for file in answer["files"]]


def test_a_folder_gives_each_model_once_and_the_smallest_first(quantmill, report, quants, data_dir):
    Path("q/big").mkdir()
    quantmill("split", "--split-max-tensors", 3, "m.gguf", "q/big/m-F16")
    shutil.copy(data_dir / "imatrix/release-0.1.0.gguf", "q")
    shutil.copy(data_dir / "imatrix/release-0.1.0.feedback.gguf", "q")
    Path("q/._m-Q4_0.gguf").write_text("what macOS leaves beside a file")
    shards = sorted(Path("q/big").iterdir())
    files = report("q")["files"]
    assert [file["name"] for file in files] == [*NAMES, "big/m-F16-00001-of-00002.gguf"]
    assert [file["bytes"] for file in files] == [
        *(path.stat().st_size for path in quants),
        sum(path.stat().st_size for path in shards),
    ]
    assert [file["bits_per_weight"] for file in files] == [4.5, 5.5, 8.5, 16]
    assert [file["quant"] for file in files[:3]] == ["Q4_0", "Q5_0", "Q8_0"]
    assert report(*reversed(shards), *quants, *quants)["files"] == files


def test_it_tells_each_imatrix_without_its_folder(quantmill, peer, report, llama, data_dir):
    imatrix = data_dir / "imatrix/tiny-llama.imatrix.gguf"
    peer("llama-quantize", "--imatrix", imatrix, llama, "a.gguf", "Q3_K_M")
    quantmill("quantize", llama, "b.gguf", "Q4_K_L")
    quantmill("quantize", llama, "c.gguf", "--target-bpw", "7.25", "--imatrix", imatrix)
    answer = report(".", "-o", "r.html")
    assert [file["quant"] for file in answer["files"]] == ["Q3_K_M", "Q4_K_L", "7.25 bpw"]
    for text in (answer["markdown"], Elements("r.html").of("body")[0]["text"]):
        assert re.search(r"Imatrix of a, c: tiny-llama\.imatrix\.gguf, from \d+ chunks of ", text)
        assert "Imatrix of b: none." in text
        assert str(data_dir) not in text


def test_it_shows_what_a_file_records_and_passes_over_odd_keys(report):
    made = {"target_memory": ("UINT64", 8 << 30), "ctx": 4096}
    made |= dict.fromkeys(("feedback", "pad_ffn"), True)
    for name, own in (("a", made), ("b", dict.fromkeys(made, "odd") | {"target_size": 7500})):
        keys = {f"quantize.quantmill.{key}": value for key, value in own.items()}
        write_model(f"{name}.gguf", layers(1, "x"), keys | {"quantize.imatrix.file": "C:\\me\\i"})
    answer = report("a.gguf", "b.gguf")
    quants = {file["name"]: file["quant"] for file in answer["files"]}
    assert quants == {"a.gguf": "8GiB at 4096 tokens, padded", "b.gguf": "7.5kB"}
    assert "Imatrix of a: i, with error feedback." in answer["markdown"]
    assert "Imatrix of b: i." in answer["markdown"]


def test_the_chart_places_each_file_by_its_size_and_loss(quantmill, quants):
    losses = dict(zip(quants, (0.1, 0.2, 0.001), strict=True))
    quantmill(
        "report", "q", "m.gguf", "--eval", evaluation("e", losses | {"m.gguf": 0}), "-o", "r.html"
    )
    page = Elements("r.html")
    points = [(float(dot["cx"].rstrip("%")), float(dot["cy"])) for dot in page.of("circle")]
    ticks = [text for text in page.of("text", "class") if text["text"][0].isdigit()]
    across = [(float(t["text"]), float(t["x"].rstrip("%"))) for t in ticks if "%" in t["x"]]
    down = [(math.log(float(t["text"])), float(t["y"]) - 4) for t in ticks if "%" not in t["x"]]

    def read_off(axis, place):
        (first, start), *_, (last, end) = axis
        return first + (place - start) / (end - start) * (last - first)

    assert "Size in kB" in page.of("svg")[0]["text"]
    for (x, y), (path, kld) in zip(points, losses.items(), strict=True):
        assert 1000 * read_off(across, x) == pytest.approx(path.stat().st_size, rel=0.01)
        assert math.exp(read_off(down, y)) == pytest.approx(kld, rel=0.01)
    assert [a["text"].split(":")[0] for a in page.of("a", "class")] == ["Q5_0"]  # It is beaten.
    assert "next to no loss: m." in page.of("body")[0]["text"]


def test_labels_of_close_files_stay_apart(quantmill, quants):
    copies = [shutil.copy(quants[0], f"q/m-copy{i}.gguf") for i in range(25)]
    losses = dict.fromkeys(copies, 0.01) | {quants[2]: 1}
    quantmill("report", "q", "--eval", evaluation("e", losses), "-o", "r.html")
    page = Elements("r.html")
    labels = [text for text in page.of("text") if "class" not in text]
    heights = [float(text["y"]) for text in labels]
    assert len(heights) == 27  # What the copies lose, their original does too.
    assert all(abs(a - b) > 13 for a, b in combinations(heights, 2))
    assert 0 < min(heights) < max(heights) < float(page.of("svg")[0]["height"])


@pytest.mark.parametrize(
    "words", [("report", "q", "-o"), ("quantize", "m.gguf", "q/", "Q8_0,Q4_0,Q5_0", "--report")]
)
def test_each_name_links_to_its_own_map(quantmill, quants, words):
    quantmill(*words, "r.html")
    page = Elements("r.html")
    sections = {f"#{each['id']}": each["text"] for each in page.of("section")}
    links = [a for a in page.of("a") if a["href"] != "#files"]
    for link, path in zip(links, quants, strict=True):
        assert link["text"].startswith(path.name)
        assert set(re.findall(r"Q\d_0", sections[link["href"]])) == {path.stem[2:]}


def test_with_a_base_the_maps_have_its_errors(quantmill, refused):
    folder = write_checkpoint("base")
    quantmill("quantize", folder, "./", "F32,Q4_0")
    quantmill("report", "base-Q4_0.gguf", "--base", folder, "-o", "r.html")
    name = "blk.0.attn_q.weight"
    (cell,) = (td for td in Elements("r.html").of("td", "title") if name in td["title"])
    error = relative_error(
        *(values_of(tensors_of(f"base-{t}.gguf")[name]) for t in ("Q4_0", "F32"))
    )
    assert float(cell["text"].split()[1].rstrip("%")) == pytest.approx(100 * error, rel=0.01)
    words = ("base-Q4_0.gguf", "--base", write_model("o.gguf", layers(1, "x")), "-o", "r.html")
    refused("no tensor in common", "report", *words, when_planning=False)


def test_only_like_measurements_share_a_column(report, quants):
    first = evaluation("1", {quants[0]: 0.3})
    second = evaluation("2", {quants[2]: 0.1})
    other = evaluation("3", {quants[2]: 0.2}, texts=["/texts/wiki.txt"])
    seed = evaluation("4", {quants[1]: 0.4}, base={"path": "m.gguf", "perplexity": 9.5})
    answer = report("q", *(f"--eval={path}" for path in (first, other, second, seed)))
    assert klds(answer) == [[0.3, None, None], [None, None, 0.4], [0.1, 0.2, None]]
    assert "| KLD 1 | KLD on wiki.txt | KLD 3 |" in answer["markdown"]
    assert "/" not in answer["markdown"].split("\n\n", 1)[1]


def test_a_loss_goes_only_to_the_file_that_was_measured(report, refused, quants):
    path = evaluation("e", dict(zip(quants, (0.3, 0.2, 0.1), strict=True)))
    shutil.copytree("q", "copy")
    other = bytearray(quants[1].read_bytes())
    other[-1] ^= 1
    Path("copy", NAMES[1]).write_bytes(other)
    assert klds(report("copy", "--eval", path)) == [[0.3], [None], [0.1]]
    Path("q").rename("moved")
    Path(path).write_bytes(b"\xef\xbb\xbf" + Path(path).read_bytes().replace(b"q/", b"C:\\\\q\\\\"))
    answer = report("moved", "--eval", path)
    assert (klds(answer), answer["warnings"]) == ([[0.3], [0.2], [0.1]], [])

    os.utime(path, (0, 0))
    assert "and 2 more are newer than e" in report("moved", "--eval", path)["warnings"][0]
    shutil.copy("m.gguf", Path("moved", NAMES[0]))
    refused("evaluate it again", "report", "moved", "--eval", path, when_planning=False)
    refused("none of these files", "report", "m.gguf", "--eval", path, when_planning=False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not the JSON of `quantmill eval`"),
        ("Against m.gguf, with perplexity 7", "not the JSON of `quantmill eval`"),
        ('{"files": []}', "not the JSON of `quantmill eval`"),
        ('{"error": {"code": "IO", "message": "no disk"}}', "this evaluation failed: no disk"),
        ('{"files": [', "e: "),
        (
            '{"base": {"path": ""}, "tokens": 1, "files": [{"path": "a", "bytes": 1, "kld": NaN}]}',
            "kld",
        ),
    ],
)
def test_a_bad_evaluation_is_refused(refused, quants, text, cause):
    Path("e").write_text(text)
    refused(cause, "report", *quants, "--eval", "e", "-o", "r.html", when_planning=False)


def test_the_page_replaces_only_a_page(refused, quants):
    path = evaluation("e.html", {quants[0]: 1})
    Path("empty").mkdir()
    for cause, *words in (
        ("same file", "q", "--force", "-o", quants[0]),
        ("same file", "q", "--force", "--base", "m.gguf", "-o", "m.gguf"),
        ("same file", "q", "--eval", path, "-o", path),
        ("the file exists", "q", "-o", "m.gguf"),
        ("empty: there is no GGUF model", "empty"),
    ):
        refused(cause, "report", *words, when_planning=False)


def test_text_from_files_stays_text(quantmill, quants):
    markup = "\"'><script>|[x](y)<img src=x>*\x1b"
    keys = ["general.name", "quantize.imatrix.file", "quantize.imatrix.dataset"]
    flags = [f"--override-kv={key}=str:{markup}" for key in keys]
    names = [f"{markup}.gguf", "é ü#?.gguf"]
    for name in names:
        quantmill("quantize", "m.gguf", f"./{name}", "Q8_0", *flags)
    path = evaluation("e", dict.fromkeys(names, 0.1), texts=[markup], base={"path": markup})
    printed = quantmill("report", *names, "--eval", path, "-o", "r.html").stdout
    assert "\x1b" not in printed
    page = Elements("r.html")
    assert not page.of("script") + page.of("img")
    assert all(a["href"].startswith("#file") for a in page.of("a"))
    assert page.of("h1")[0]["text"] == "Quants of " + markup.replace("\x1b", "\\x1b")

    card = quantmill("report", *names, "--eval", path, "--markdown").stdout
    links = re.findall(r"\]\(\./([\w%.-]+)\)", card)
    assert sorted(map(unquote, links)) == sorted(names)
    bare = re.sub(r"\\.|\]\(\./[\w%.-]+\)|(?<=^\| )\[", "", card, flags=re.MULTILINE)
    assert not set(bare) & set("<>[]*\x1b")
    table = bare.split("\n\n")[0].splitlines()
    assert all(a.count("|") == b.count("|") for a, b in pairwise(table))
