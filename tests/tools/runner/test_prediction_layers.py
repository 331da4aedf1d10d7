"""Calibration reaches the layer with which a model guesses a second token ahead."""

import pytest
from checkpoints import write_checkpoint
from model_files import tensors_of


@pytest.mark.parametrize("case", ["qwen3.5-multimodal", "glm4-moe"])
def test_it_has_the_entries_that_llama_imatrix_finds(quantmill, peer, built, source_dir, case):
    built("bin/quantmill-calibrate")
    if "--nextn" not in peer("llama-imatrix", "--help").stdout:
        pytest.skip("this llama.cpp cannot run prediction layers")
    quantmill("quantize", write_checkpoint("folder", case), "model.gguf", "F32")
    text, flags = source_dir / "LICENSE", ["-c", 64, "--chunks", 4, "-t", 1]
    quantmill("calibrate", "model.gguf", text, "-o", "ours.gguf", *flags)
    flags += ["-b", 64, "--nextn", "--no-ppl", "--fit", "off"]
    peer("llama-imatrix", "-m", "model.gguf", "-f", text, "-o", "peer.gguf", *flags)
    ours = tensors_of("ours.gguf")
    names = {name for name in tensors_of("peer.gguf") if name.endswith(".in_sum2")}
    assert names <= ours.keys()
    (joiner,) = (name.removesuffix(".in_sum2") for name in names if "eh_proj" in name)
    # Its tokens are not counted again for the output matrix, which it borrows.
    output = ours.get("output.weight.counts") or ours["token_embd.weight.counts"]
    assert ours[f"{joiner}.counts"].data == output.data
