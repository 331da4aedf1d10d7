import re
import shutil

import pytest


@pytest.fixture(scope="session")
def prefix(run, build_dir, tmp_path_factory):
    """The CPack archive, which holds what `cmake --install` does, unpacked elsewhere."""
    folder = tmp_path_factory.mktemp("archive")
    run("cpack", "--config", build_dir / "CPackConfig.cmake", "-B", folder)
    (archive,) = folder.glob("*.tar.gz")
    moved = tmp_path_factory.mktemp("moved")
    run("tar", "-xf", archive, "-C", moved, "--strip-components=1")
    shutil.rmtree(folder)
    return moved


@pytest.fixture(scope="session")
def released(source_dir):
    """The blocks of release-0.1.0.md, by their headings."""
    page = (source_dir / "tests/package/release-0.1.0.md").read_text()
    return dict(re.findall(r"^## (\S+)$.*?^```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL))


@pytest.fixture(scope="session")
def compilers(build_dir):
    """CMake's options for the build's own compilers, whose OpenMP the static libraries need."""
    cache = (build_dir / "CMakeCache.txt").read_text()
    return [
        f"-D{line}" for line in re.findall(r"^CMAKE_(?:C|CXX)_COMPILER:.*", cache, re.MULTILINE)
    ]
