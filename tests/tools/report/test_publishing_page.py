"""docs/publishing.md, followed word for word from the download's end to the upload's start."""

import json
import os
import re
import shutil
from pathlib import Path

import gguf
import pytest
from checkpoints import write_checkpoint


@pytest.fixture(params=["sample", "folder"])
def model(request, data_dir):
    if request.param == "sample":
        return Path(shutil.copy(data_dir / "sample.gguf", "Tiny.gguf"))
    return write_checkpoint("Tiny", "llama-wide", config={"max_position_embeddings": 1024})


def test_the_page_gives_a_folder_that_is_ready_to_upload(
    run, built, peer_prefix, source_dir, model, tmp_path
):
    page = (source_dir / "docs/publishing.md").read_text()
    download, *steps, upload = re.findall(r"^```sh\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert "hf download" in download
    assert upload.endswith(" upload\n")
    assert not any(re.search(r"\bhf\b", step) for step in steps)
    folders = [built("bin/quantmill-calibrate").parent, peer_prefix / "bin", os.environ["PATH"]]
    env = {"PATH": os.pathsep.join(map(str, folders)), "model": str(model), "OMP_NUM_THREADS": "1"}
    run("bash", "-euo", "pipefail", "-c", "".join(steps), env=env, timeout=900)

    quants = {f"Tiny-{name}.gguf" for name in ("Q4_K_M", "Q8_0", "4.5bpw", "5.5bpw", "6.5bpw")}
    files = {path.relative_to("upload").as_posix(): path for path in Path("upload").rglob("*")}
    others = {"README.md", "report.html", "SHA256SUMS", "imatrix", "imatrix/imatrix.gguf"}
    assert files.keys() == quants | others
    checked = run("sha256sum", "-c", "SHA256SUMS", cwd="upload").stdout
    assert set(re.findall(r"(\S+): OK", checked)) == quants | {"imatrix/imatrix.gguf"}
    for path in filter(Path.is_file, files.values()):
        assert os.fsencode(tmp_path) not in path.read_bytes()

    card = files["README.md"].read_text()
    losses = {
        Path(file["path"]).name: file["kld"]
        for file in json.loads(Path("work/eval.json").read_text())["files"]
    }
    rows = dict(re.findall(r"^\| \[.*?\]\(\./(.*?)\) .* ([\d.]+) ± ", card, re.MULTILINE))
    assert {name: float(kld) for name, kld in rows.items()} == pytest.approx(losses, abs=5e-5)
    assert losses["Tiny-4.5bpw.gguf"] > losses["Tiny-6.5bpw.gguf"] > losses["Tiny-Q8_0.gguf"]
    assert re.search(r"imatrix\.gguf, from .*own text, with error feedback", card)
    assert files["report.html"].read_text().count("<circle") == len(quants)
    for bits in (4.5, 5.5, 6.5):
        tensors = gguf.GGUFReader(files[f"Tiny-{bits}bpw.gguf"]).tensors
        spent = 8 * sum(t.n_bytes for t in tensors) / sum(t.n_elements for t in tensors)
        assert bits - 0.25 < spent <= bits
