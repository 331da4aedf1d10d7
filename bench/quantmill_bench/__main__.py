"""Runs quantmill and llama.cpp side by side, prints tables, and writes the results as JSON."""

import argparse
import importlib
import pkgutil
import shlex
import sys
from pathlib import Path
from types import ModuleType

from . import micro, models, suites, trials
from .programs import ROOT, BenchError, log
from .report import write_docs, write_results

DEFAULT_SUITES = ["kernels", "whole", "check"]


def find_suites() -> dict[str, ModuleType]:
    modules = pkgutil.walk_packages(suites.__path__, f"{suites.__name__}.")
    names = [module.name for module in modules if not module.ispkg]
    return {name.rpartition(".")[2]: importlib.import_module(name) for name in names}


def make_parser(known: dict[str, ModuleType]) -> argparse.ArgumentParser:
    listing = [f"  {name:12} {str(suite.__doc__).splitlines()[0]}" for name, suite in known.items()]
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description="\n".join([str(__doc__), "", "suites:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"default: {' '.join(DEFAULT_SUITES)}")
    add("--docs", action="store_true", help="also rewrite the tables and charts in docs/")
    add("--output", type=Path, default=ROOT / "build/bench", help="default: build/bench")
    add("--repeat", type=int, metavar="N", help="take the median of N timings")
    add("--types", nargs="+", type=str.upper, metavar="TYPE", help="only these tensor types")
    for module in (micro, models, trials, *known.values()):
        if hasattr(module, "add_arguments"):
            module.add_arguments(parser)
    return parser


def main() -> None:
    known = find_suites()
    parser = make_parser(known)
    options = parser.parse_args()
    for name in options.suites:
        if name not in known:
            parser.error(f"unknown suite {name!r}; there are: {', '.join(known)}")
    command = shlex.join([parser.prog, *(word for word in sys.argv[1:] if word != "--docs")])
    try:
        for name in options.suites or DEFAULT_SUITES:
            log(f"running the suite {name}")
            report = known[name].measure(options)
            write_results(options.output, name, command, report)
            for section, text in report.sections.items():
                print(f"## {section}\n\n{text}\n", flush=True)
            if failures := [row["failure"] for row in report.rows if "failure" in row]:
                raise BenchError("\n".join(dict.fromkeys(failures)))
            if options.docs:
                write_docs(command, report)
    except (BenchError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
