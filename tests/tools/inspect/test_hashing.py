"""hash and its manifests, against llama-gguf-hash."""

import json
import shutil

import pytest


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
