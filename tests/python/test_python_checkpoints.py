"""Transformers folders and adapters from Python."""

from pathlib import Path

import pytest
from adapters import CASES, write_adapter
from checkpoints import write_checkpoint

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_a_folder_and_its_adapter_give_the_bytes_of_the_command(qm, quantmill, tmp_path):
    case = next(iter(CASES))
    folder = write_checkpoint(tmp_path / "base", CASES[case][0], config=CASES[case][1])
    adapter = write_adapter(tmp_path / "adapter", case)
    quantmill("quantize", folder, tmp_path / "command.gguf", "Q8_0", "--lora", f"{adapter}:0.5")
    wanted = (tmp_path / "command.gguf").read_bytes()

    def converted(**options):
        return qm.quantize(folder, tmp_path / "out.gguf", "Q8_0", **options).files[0].read_bytes()

    for lora in ((adapter, 0.5), [(Path(adapter), 0.5)], f"{adapter}:0.5"):
        assert converted(lora=lora) == wanted
    assert converted(lora=adapter) != wanted
    assert converted() != wanted


def test_messages_name_keywords_and_not_flags(qm, data_dir, tmp_path):
    arguments = data_dir / "sample.gguf", tmp_path / "out.gguf"
    with pytest.raises(qm.Error, match="give one with `imatrix`"):
        qm.quantize(*arguments, "IQ2_XXS")
    with pytest.raises(TypeError, match="prune_layers"):
        qm.quantize(*arguments, "Q8_0", prune_layers="first")
