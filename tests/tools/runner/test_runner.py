"""What the runner sees of a token depends neither on its batch nor on who multiplies."""

from collections import Counter, defaultdict

import pytest
from checkpoints import write_checkpoint


# Plain, experts, a matrix for each head, recurrent with a prediction layer, and norms that follow.
@pytest.mark.parametrize("case", ["llama", "mixtral", "deepseek3", "qwen3.5-multimodal", "olmo2"])
def test_each_token_is_seen_the_same_in_any_batch(run, built, quantmill, case):
    quantmill("quantize", write_checkpoint("folder", case), "model.gguf", "F32")
    printed = run(built("bin/runner_probe"), "model.gguf", env={"OMP_WAIT_POLICY": "passive"})
    seen = defaultdict(Counter)
    for line in printed.stdout.splitlines():
        way, *place, value = line.split(",")
        seen[way][tuple(map(int, place))] += float(value)

    assert len(seen["llama"]) == 90
    assert {(-1, *place[1:]) for place in seen["llama"]} < seen["alone"].keys()
    assert seen["own"] == pytest.approx(seen["llama"], rel=1e-3)
    assert seen["together"] == pytest.approx(seen["alone"], rel=0.02)
    assert seen["written"] == pytest.approx(seen["alone"], rel=0.02)
