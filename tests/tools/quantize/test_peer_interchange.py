"""Our files in llama.cpp, and its files here."""

from pathlib import Path

import pytest
from model_files import keys_of, types_of

from quantmill_bench.predictions import mean_kld, random_text

INFERENCE = ["-c", 64, "-t", 1, "--fit", "off", "--no-warmup", "--check-tensors"]


@pytest.fixture
def kld(peer):
    """kld(model, *files): each file's divergence from the model, as llama.cpp runs them."""

    Path("text").write_text(random_text(), "utf-8")

    def predict(model, saved):
        flags = ["-f", "text", "--chunks", 32, "--kl-divergence-base", saved]
        peer("llama-perplexity", "-m", model, *flags, *INFERENCE, env={"OMP_NUM_THREADS": "1"})
        return Path(saved)

    def measure(model, *files):
        base = predict(model, "base.kld")
        return [mean_kld(base, predict(file, "other.kld")) for file in files]

    return measure


@pytest.mark.parametrize(
    ("shape", "preset", "imatrix"), [("llama", "Q4_K_M", "dat"), ("moe", "Q2_K", "gguf")]
)
def test_our_file_is_the_peers_but_for_its_weights(
    quantmill, peer, kld, request, data_dir, shape, preset, imatrix
):
    """`scripts/bench tiny` compares the divergence for every preset."""
    model = request.getfixturevalue(shape)
    Path("imatrix").symlink_to(data_dir / f"imatrix/tiny-{shape}.imatrix.{imatrix}")
    flags = ["--imatrix", "imatrix", "--override-kv", "general.name=str:other"]
    peer("llama-quantize", *flags, model, "peer.gguf", preset, 1)
    quantmill("quantize", *flags, model, "ours.gguf", preset)
    our_keys, their_keys = (list(keys_of(name).items()) for name in ("ours.gguf", "peer.gguf"))
    assert our_keys[: len(their_keys)] == their_keys
    assert all(key.startswith("quantize.quantmill.") for key, _ in our_keys[len(their_keys) :])
    assert list(types_of("ours.gguf").items()) == list(types_of("peer.gguf").items())
    ours, theirs = kld(model, "ours.gguf", "peer.gguf")
    assert ours <= max(1.1 * theirs, 0.001)


@pytest.mark.parametrize("preset", ["COPY", "F32", "F16"])
def test_conversions_without_a_search_give_the_peers_bytes(quantmill, peer, llama, preset):
    peer("llama-quantize", llama, "peer.gguf", preset, 1)
    quantmill("quantize", llama, "ours.gguf", preset)
    assert Path("ours.gguf").read_bytes() == Path("peer.gguf").read_bytes()


@pytest.mark.parametrize(
    "cut", ["--split-max-tensors 5", "--split-max-size 1M --no-tensor-first-split"]
)
def test_shards_are_the_peers_and_merge_undoes_its_split(quantmill, peer, moe, cut):
    peer("llama-quantize", moe, "whole.gguf", "Q8_0", 1)
    peer("llama-gguf-split", *cut.split(), "whole.gguf", "peer")
    quantmill("split", *cut.split(), "whole.gguf", "ours")
    ours, theirs = (sorted(Path().glob(f"{prefix}-*")) for prefix in ("ours", "peer"))
    assert [path.read_bytes() for path in ours] == [path.read_bytes() for path in theirs]
    quantmill("merge", theirs[0], "merged.gguf")
    assert Path("merged.gguf").read_bytes() == Path("whole.gguf").read_bytes()


@pytest.mark.parametrize("shape", ["llama", "moe"])
def test_llama_cpp_runs_the_usual_presets_and_a_size_target(
    quantmill, kld, request, data_dir, shape
):
    model = request.getfixturevalue(shape)
    flags = ["--imatrix", data_dir / f"imatrix/tiny-{shape}.imatrix.gguf", model]
    presets = ["Q8_0", "Q6_K", "IQ4_XS", "Q3_K_M", "IQ2_M"]
    quantmill("quantize", *flags, "./", ",".join(presets))
    quantmill("quantize", *flags, "sized.gguf", "--target-bpw", 4.5)
    files = [f"tiny-{shape}-{preset}.gguf" for preset in presets]
    *losses, sized = kld(model, *files, "sized.gguf")
    assert losses == sorted(losses)
    assert losses[0] < sized < losses[-1] < 0.1


def test_llama_cpp_runs_our_shards_edits_and_pruned_models(quantmill, kld, llama):
    quantmill("quantize", llama, "whole.gguf", "Q4_0")
    quantmill(
        "quantize", llama, "set.gguf", "Q4_0", "--split-by-layers", 2, "--no-tensor-first-split"
    )
    quantmill("meta", "set", "set-00001-of-00003.gguf", "general.name", "edited")
    quantmill("quantize", llama, "pruned.gguf", "Q4_0", "--prune-layers", 0)
    whole, shards, pruned = kld(llama, "whole.gguf", "set-00001-of-00003.gguf", "pruned.gguf")
    assert 0 < whole == shards < pruned
