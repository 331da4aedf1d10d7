import importlib
import sys

import pytest


@pytest.fixture(scope="session")
def qm(built):
    """The package from the build folder."""
    sys.path.insert(0, str(built("python/quantmill").parent))
    return importlib.import_module("quantmill")
