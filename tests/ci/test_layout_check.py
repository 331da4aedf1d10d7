""".ci/check_layout.py passes a tidy tree, and finds each kind of breach."""

import sys

import pytest

PUBLIC = "tools/include/quantmill/tools"
TIDY = {
    "tensor/include/quantmill/tensor/shape.h": "",
    "tensor/src/numbers.h": "",
    "tensor/src/os/file.cpp": '#include <unistd.h>\nint a = ::open("/proc/self/exe", 0);',
    "gguf/include/quantmill/gguf/model.h": '#include "quantmill/tensor/shape.h"',
    f"{PUBLIC}/plan.h": '#include "quantmill/gguf/model.h"',
    f"{PUBLIC}/shards.h": "",
    f"{PUBLIC}/run.h": '#include "quantmill/tools/plan.h"',
    f"{PUBLIC}/model/roles.h": "",
    "tools/src/plan/plan.cpp": "auto a = std::move(b);  // Not ::open(name).",
    "tools/src/plan/shards.cpp": "",
    "tools/src/run/run.cpp": '#include "run/workers.h"',
    "tools/src/run/workers.h": "",
    "tools/cli/main.cpp": '#include "quantmill/tools/run.h"',
    "tests/gguf/model_test.cpp": "#include <unistd.h>",
    **{f"tests/quant/{number}_test.cpp": "" for number in range(16)},
    "tests/quant/more/one_test.cpp": "",
    **{f"tests/fuzz/seeds/{number}.gguf": "" for number in range(17)},
}


@pytest.fixture
def check(run, source_dir, tmp_path):
    def check_tree(files, status):
        run("git", "init", tmp_path)
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        script = source_dir / ".ci/check_layout.py"
        return run(sys.executable, script, tmp_path, status=status).stderr.splitlines()

    return check_tree


def test_a_tidy_tree_passes(check):
    assert check(TIDY, status=0) == []


@pytest.mark.parametrize(
    ("file", "text", "complaint"),
    [
        ("tensor/src/a.cpp", '#include "quantmill/gguf/model.h"', "tensor may not use gguf"),
        ("quant/src/a.cpp", "#include <quantmill/gguf/model.h>", "quant may not use gguf"),
        ("gguf/src/a.cpp", '#include "../../tensor/src/numbers.h"', "private to tensor"),
        ("tools/src/text/a.cpp", '#include "quantmill/tools/model/roles.h"', "text comes before"),
        (f"{PUBLIC}/model/a.h", '#include "quantmill/tools/shards.h"', "model comes before plan"),
        ("tools/src/convert/families/a.cpp", '#include "run/workers.h"', "convert comes before"),
        ("tools/src/budget/a.cpp", '#include "run/workers.h"', "budget may not use run"),
        ("tools/src/report/a.cpp", '#include "quantmill/tools/run.h"', "report may not use run"),
        ("tools/src/run/a.cpp", '#include "quantmill/tools/shards.h"', "may not use a planner"),
        (f"{PUBLIC}/run/a.h", '#include "run/workers.h"', "may not use a private one"),
        ("tools/src/helpers/a.cpp", "", "no room"),
        (f"{PUBLIC}/helpers.h", "", "no room"),
        ("tools/cli/a.cpp", "#include <csignal>", "csignal belongs in"),
        ("tensor/src/a.cpp", "#include <sys/mman.h>", "sys/mman.h belongs in"),
        ("tools/src/run/a.cpp", "if (::mkdir(name, 0777)) {}", "::mkdir belongs in"),
        ("bindings/c/src/a.cpp", 'read("/proc/cpuinfo");', '/proc/cpuinfo" belongs in'),
        ("tests/quant/test_a.py", "", "tests/quant: has 17"),
    ],
)
def test_a_breach_is_found(check, file, text, complaint):
    (line,) = check(TIDY | {file: text}, status=1)
    assert complaint in line
