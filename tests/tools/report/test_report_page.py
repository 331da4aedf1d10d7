"""--report, on quantize and diff."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from model_files import contents, layers, relative_error, tensors_of, values_of, write_model


class Page(HTMLParser):
    """The tags and attributes, the text, and each map cell's (type, error) by tensor."""

    def __init__(self, path):
        super().__init__()
        self.names, self.text, self.cells, self._cell = set(), "", {}, None
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.names |= {tag, *dict(attrs)}
        if title := dict(attrs).get("title"):
            self._cell = self.cells.setdefault(title.split(": ")[0], [])

    def handle_endtag(self, tag):
        if tag == "td":
            self._cell = None

    def handle_data(self, data):
        self.text += data + " "
        if self._cell is not None:
            self._cell += data.split()

    def error(self, name):
        return float(self.cells[name][1].rstrip("%")) / 100


@pytest.fixture
def tensors():
    return layers(3, "attn_v", "ffn_down", shape=(300, 256))


@pytest.fixture
def model(tensors):
    return write_model("m.gguf", tensors)


def test_both_maps_show_the_types_and_errors_of_the_file(quantmill, model, tensors):
    quantmill("quantize", "--report", "q.html", model, "o.gguf", "Q3_K_M")
    result = quantmill("diff", "--json", "--report", "d.html", model, "o.gguf")
    assert not json.loads(result.stdout)["identical"]
    for page, tolerance in ((Page("q.html"), 0.03), (Page("d.html"), 0.005)):
        assert page.cells.keys() == tensors.keys()
        for name, tensor in tensors_of("o.gguf").items():
            assert page.cells[name][0] == tensor.tensor_type.name
            true_error = relative_error(values_of(tensor), tensors[name])
            assert page.error(name) == pytest.approx(true_error, rel=tolerance)
        down = sum(t.n_bytes for name, t in tensors_of("o.gguf").items() if "down" in name)
        share = re.search(r"down [\d.]+ [\d.]+ kB ([\d.]+)%", page.text)[1]
        assert float(share) == pytest.approx(100 * down / Path("o.gguf").stat().st_size, abs=0.06)


def test_a_dry_run_writes_only_the_page_with_all_its_models(quantmill, model, tmp_path):
    quantmill("quantize", "--dry-run", "--report", "r.html", model, "./", "Q4_0,Q8_0")
    assert contents(tmp_path).keys() == {"m.gguf", "r.html"}
    assert {"m-Q4_0.gguf", "m-Q8_0.gguf"} <= set(Page("r.html").text.split())


def test_text_from_the_model_stays_text(quantmill):
    markup = "\"'><script>alert(1)</script><img src=x>&lt;"
    tensor = np.ones((2, 32), np.float32)
    names = [f"blk.0.{markup}.weight", f"{markup}.1.a.weight"[:63], f"{markup}\x1b.weight"]
    model = write_model("<i>.gguf", dict.fromkeys(names, tensor))
    quantmill("quantize", "--report", "q.html", model, "<u>.gguf", "Q8_0")
    quantmill("diff", "--report", "d.html", model, "<u>.gguf")
    for page in (Page("q.html"), Page("d.html")):
        assert not page.names & {"script", "img", "i", "u", "src", "href", "link"}
        assert names[0] in page.cells
        assert f"{markup}\\x1b.weight" in page.text


def test_tensors_that_cannot_be_compared_are_shown(quantmill, model, tensors):
    del tensors["blk.0.attn_v.weight"]
    tensors["blk.1.attn_v.weight"][0, 0] = np.nan
    tensors["blk.2.attn_v.weight"] = np.ones((2, 2), np.float32)
    quantmill("diff", "--report", "d.html", model, write_model("b.gguf", tensors))
    page = Page("d.html")
    assert page.cells["blk.1.attn_v.weight"] == ["F16", "?"]
    assert page.cells["blk.1.ffn_down.weight"] == ["F16", "0"]
    for words in ("1 not finite", "its shape was", "Tensors that are gone 1"):
        assert words in page.text


def test_a_page_replaces_only_a_page(quantmill, refused, model):
    Path("other.gguf").write_text("precious")
    words = (model, "o.gguf", "Q8_0")
    refused("same file as the input", "quantize", "--force", "--report", model, *words)
    refused("two outputs", "quantize", "--report", "o.gguf", *words)
    refused("the file exists", "quantize", "--report", "other.gguf", *words)
    refused("no such folder", "quantize", "--report", "absent/r.html", *words)
    for page, cause in ((model, "same file"), ("other.gguf", "the file exists")):
        refused(cause, "diff", "--report", page, model, model, when_planning=False)
    Path("r.html").write_text("old")
    quantmill("diff", "--report", "r.html", model, model)
    assert Page("r.html").cells
