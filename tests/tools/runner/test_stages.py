"""A model that is run one stage at a time must compute what a whole run does."""

import json

import numpy as np
import pytest
from checkpoints import write_checkpoint
from family_configs import CONFIGS, EMBEDDERS
from model_files import tensors_of


@pytest.mark.parametrize("case", [case for case in CONFIGS if case not in EMBEDDERS])
def test_every_family_has_the_same_inputs_in_stages(quantmill, calibrate, text, case):
    quantmill("quantize", write_checkpoint("folder", case), "model.gguf", "F32", "--force")
    calibrate("model.gguf", text, "whole.gguf", "--chunks", 3, "--imatrix-only")
    flags = ["--chunks", 3, "--text-only", "--no-losses", "--json"]
    said = json.loads(calibrate("model.gguf", text, "staged.gguf", *flags).stdout)["calibration"]
    staged = tensors_of("staged.gguf")
    for name, whole in tensors_of("whole.gguf").items():
        np.testing.assert_allclose(staged[name].data, whole.data, rtol=0.02, err_msg=name)
    assert len(said["without_feedback"]) < said["matrices"]
