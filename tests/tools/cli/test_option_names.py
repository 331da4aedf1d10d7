"""The library names options as Python does, and the command shows its own flags for them."""

from pathlib import Path

from model_files import layers, write_model


def test_an_error_names_the_flag(quantmill):
    write_model("in.gguf", layers(1, "ffn_up"))
    Path("out.gguf").write_text("mine")
    result = quantmill("merge", "in.gguf", "out.gguf", status=1)
    assert result.stderr.endswith("; --force replaces it\n")


def test_only_options_of_the_running_command_become_flags(quantmill):
    name = "`lone `tensor_types` `allow_types` `tensors` `git lfs pull`"
    assert "`lone --tensor-type --allow-types `tensors` `git lfs pull`:" in (
        quantmill("quantize", name, "Q8_0", status=1).stderr
    )
    assert "`lone `tensor_types` `allow_types` --tensor `git lfs pull`:" in (
        quantmill("export", name, "out.npy", status=1).stderr
    )
