"""The names of the outputs in a folder."""

from pathlib import Path

import pytest
from checkpoints import write_checkpoint

CACHED = "models--Org--Tiny-1.5B"
SNAPSHOT = f"{CACHED}/snapshots/{'0' * 40}"


@pytest.mark.parametrize("given", [CACHED, SNAPSHOT, f"{SNAPSHOT}/", f"{SNAPSHOT}/config.json"])
def test_a_model_in_the_hubs_cache_gives_its_own_name(plan, given):
    Path(SNAPSHOT).mkdir(parents=True)
    Path(CACHED, "refs").mkdir()
    Path(CACHED, "refs/main").write_text(Path(SNAPSHOT).name)
    write_checkpoint(Path(SNAPSHOT))
    assert Path(plan(given, "./", "Q8_0")["files"][0]["path"]).name == "Tiny-1.5B-Q8_0.gguf"
