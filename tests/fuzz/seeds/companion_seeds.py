"""Copies a small companion into the folder that is named."""

import shutil
import sys
from pathlib import Path

if __name__ == "__main__":
    data = Path(__file__).resolve().parents[3] / "data"
    shutil.copy(data / "imatrix/release-0.1.0.feedback.gguf", sys.argv[1])
