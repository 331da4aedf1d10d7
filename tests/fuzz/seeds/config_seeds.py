"""Writes the config of each tiny checkpoint, with the shapes of its tensors, into a folder."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "support"))
from family_configs import CONFIGS, recorded_shapes

for case, config in CONFIGS.items():
    shapes = recorded_shapes()[case].items()
    shapes = {name.removeprefix("model."): shape for name, shape in shapes if "vis" not in name}
    text = json.dumps(config | {"shapes": shapes}, separators=(",", ":"))
    Path(sys.argv[1], case).write_text(text)
