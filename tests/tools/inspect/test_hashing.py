"""hash and its manifests, against llama-gguf-hash."""

import hashlib
import json
import shutil

import numpy as np
import pytest
from model_files import layers, tensors_of, weights, write_model


@pytest.fixture
def model(odd_files, tmp_path):
    return shutil.copy(odd_files / "blocks.gguf", tmp_path / "a model: 1.gguf")


@pytest.fixture
def check(quantmill, tmp_path):
    """check(text, path, *flags): checks a model against a manifest with that text."""

    def run_check(text, path, *flags, status=0):
        (tmp_path / "manifest").write_bytes(text.encode())
        return quantmill("hash", "--check", tmp_path / "manifest", *flags, path, status=status)

    return run_check


@pytest.mark.parametrize(
    "flags", [[], ["--all"], ["--sha256", "--no-layer"], ["--uuid"], ["--uuid", "--sha1"]]
)
def test_lines_are_those_of_the_peer(quantmill, peer, model, flags):
    assert quantmill("hash", *flags, model).stdout == peer("llama-gguf-hash", *flags, model).stdout


def test_the_peer_checks_our_manifest_as_we_do(quantmill, peer, check, odd_files, tmp_path):
    path = odd_files / "clean.gguf"
    ours = check(quantmill("hash", "--all", path).stdout, path).stdout.splitlines()
    theirs = peer("llama-gguf-hash", "--check", tmp_path / "manifest", path).stdout.splitlines()
    assert len(ours) == 14
    assert ours == [line for line in theirs if line.startswith("sha256")]


def test_shards_and_byte_order_change_no_hash(quantmill, odd_files):
    def hashes(name):
        return json.loads(quantmill("hash", "--all", "--json", odd_files / name).stdout)["hashes"]

    assert (
        hashes("clean.gguf") == hashes("set/tiny-00002-of-00003.gguf") == hashes("big-endian.gguf")
    )


def test_a_split_by_layers_is_the_same_model(quantmill, check, tmp_path):
    tensors = {"output.weight": weights("output", 8, 256)} | layers(4, "ffn_up")
    whole = write_model(tmp_path / "m.gguf", tensors | {"token_embd.weight": weights("e", 8, 256)})
    quantmill("split", "--split-by-layers", 2, whole, "set")
    shards = sorted(tmp_path.glob("set-*"))
    lines = quantmill("hash", "--all", whole).stdout
    assert quantmill("hash", "--all", shards[0]).stdout == lines.replace(str(whole), str(shards[0]))
    assert json.loads(quantmill("diff", "--json", whole, shards[0]).stdout)["identical"]

    stored = b"".join(t.data.tobytes() for shard in shards for t in tensors_of(shard).values())
    as_stored = hashlib.sha256(stored).hexdigest()
    assert as_stored not in lines
    assert check(f"sha256 {as_stored} {shards[0]}", shards[0]).stderr == ""
    check(f"sha256 {hashlib.sha256(stored[1:]).hexdigest()} {shards[0]}", shards[0], status=1)


@pytest.mark.parametrize("threads", ["1", "2"])
def test_hashes_go_on_from_one_batch_to_the_next(quantmill, tmp_path, threads):
    rng = np.random.default_rng(0)
    sizes = [3, 7 << 20, 1 << 20, 65, (17 << 20) + 1, 5]
    tensors = {f"t{i}": rng.integers(-128, 128, size, np.int8) for i, size in enumerate(sizes)}
    path = write_model(tmp_path / "m.gguf", tensors)
    result = quantmill("hash", "--sha1", "--json", path, env={"OMP_NUM_THREADS": threads})
    parts = [*tensors.values(), np.concatenate(list(tensors.values()))]
    expected = [hashlib.sha1(part).hexdigest() for part in parts]
    assert [line["hash"] for line in json.loads(result.stdout)["hashes"]] == expected


def test_a_changed_byte_is_found_in_its_tensor(quantmill, check, model):
    manifest = quantmill("hash", model).stdout
    content = bytearray(model.read_bytes())
    content[-100] ^= 1
    model.write_bytes(content)
    result = json.loads(check(manifest, model, "--json", status=1).stdout)
    wrong = [line["tensor"] for line in result["hashes"] if line["verdict"] == "Mismatch"]
    assert wrong == ["output.weight", None]


def test_the_peers_manifests_of_single_shards_check_a_set(peer, check, odd_files):
    shards = sorted((odd_files / "set").iterdir())
    manifests = [peer("llama-gguf-hash", "--no-layer", shard).stdout for shard in shards]
    assert check("".join(manifests), shards[1]).stderr == ""
    assert "does not cover 9 of the 13" in check(manifests[0], shards[0]).stderr
    check(manifests[0] + manifests[1].replace("00002-of", "00003-of"), shards[0], status=1)


def test_a_manifest_survives_editors_and_moves(quantmill, check, model):
    lines = quantmill("hash", "--uuid", "--sha1", model.name, cwd=model.parent).stdout.splitlines()
    edited = [f"{line[:46].upper()}{line[46:]} \r\n" for line in lines]
    assert check("\ufeff" + "".join(edited) + "\r\n# notes", model).stdout.count("  -  Ok") == 14
    assert check("\r".join(lines), model).stdout.count("  -  Ok") == 14
    assert check(lines[-1], model).stdout == f"{lines[-1][:48]}{model}  -  Ok\n"


def test_nothing_passes_by_default(quantmill, check, model):
    manifest = quantmill("hash", model).stdout
    for text, flags, words in (
        ("", [], "no manifest"),
        ("sha256  abc\n", [], "line 1 should be"),
        (manifest.replace("a model", "another"), [], "names this model"),
        (manifest, ["--sha1"], "none of the hashes"),
        (manifest.replace("rope_freqs", "renamed"), [], "lacks 1 of"),
    ):
        assert words in check(text, model, *flags, status=1).stderr
