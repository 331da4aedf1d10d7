"""What a suite hands back, and how that becomes JSON, tables and the figures in docs/."""

import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .programs import ROOT, BenchError, peer_version

Row = dict[str, Any]
MISSING = "–"


@dataclass
class Report:
    #: The measurements, for harnesses. A row with a "failure" makes the command fail.
    rows: list[Row]
    #: Markdown, by the name of the marked place in docs/ where it belongs.
    sections: dict[str, str]
    #: Geometric means and extremes, for harnesses.
    summary: list[Row] = field(default_factory=list)
    #: SVG text, by file name.
    charts: dict[str, str] = field(default_factory=dict)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], labels: int = 1) -> str:
    """A Markdown table: `labels` columns of text, then numbers. Empty columns are left out."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    columns = []
    for index, column in enumerate(zip(*cells, strict=True)):
        if any(cell != MISSING for cell in column[1:]):
            width = max(3, *map(len, column))
            is_label = index < labels
            padded = [cell.ljust(width) if is_label else cell.rjust(width) for cell in column]
            rule = "-" * (width - 1) + ("-" if is_label else ":")
            columns.append([padded[0], rule, *padded[1:]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def number(value: float | None, unit: float = 1, suffix: str = "") -> str:
    """Three significant digits, and every digit before the point."""
    if value is None:
        return MISSING
    value /= unit
    exponent = int(f"{value:.2e}".partition("e")[2])
    return f"{value:,.{max(0, 2 - exponent)}f}{suffix}"


def ratio(value: float | None, base: float | None) -> float | None:
    return None if value is None or not base else value / base


def times(value: float | None) -> str:
    return number(value, suffix="×")


def change(quotient: float | None) -> str:
    """A quotient as the change that it means: 0.9 is "−10.0%"."""
    if quotient is None:
        return MISSING
    return "0.0%" if abs(quotient - 1) < 0.0005 else f"{quotient - 1:+.1%}".replace("-", "−")


def machine() -> Row:
    cpu = Path("/proc/cpuinfo").read_text()
    found = re.search(r"model name\s*: (.*)", cpu)
    vectors = {"avx512vl": "AVX-512", "avx2": "AVX2", "asimd": "NEON"}
    return {
        "processor": found[1] if found else platform.machine(),
        "vectors": next((name for flag, name in vectors.items() if flag in cpu.split()), "SSE"),
        "cores": len(os.sched_getaffinity(0)),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "peer": f"llama.cpp {peer_version()}",
    }


def write_results(folder: Path, suite: str, command: str, report: Report) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    content = {"version": 1, "suite": suite, "command": command, "machine": machine()}
    content |= {"summary": report.summary, "rows": report.rows}
    (folder / f"{suite}.json").write_text(json.dumps(content, indent=1) + "\n")
    for name, svg in report.charts.items():
        (folder / name).write_text(svg, encoding="utf-8")


def write_docs(command: str, report: Report, docs: Path = ROOT / "docs") -> None:
    """Replace what stands between `<!-- bench:NAME -->` and `<!-- /bench -->` in the pages.

    A section that no page shows is left out.
    """
    host = machine()
    origin = (
        f"<sub>`{command}` on {host['cores']} cores of {host['processor']} with "
        f"{host['vectors']} and {host['memory_bytes'] / 2**30:.0f} GiB, {host['system']}, "
        f"against {host['peer']}.</sub>"
    )
    pages = {page: page.read_text(encoding="utf-8") for page in docs.glob("*.md")}
    for name, text in report.sections.items():
        opening, closing = f"<!-- bench:{name} -->\n", "<!-- /bench -->"
        page = next((page for page in pages if opening in pages[page]), None)
        if page is None:
            continue
        before, _, rest = pages[page].partition(opening)
        old, closed, after = rest.partition(closing)
        if not closed or "<!-- bench:" in old:
            raise BenchError(f"{page} has {opening.strip()} without {closing}")
        pages[page] = f"{before}{opening}{text}\n\n{origin}\n{closing}{after}"
    for page, text in pages.items():
        page.write_text(text, encoding="utf-8")
    for name, svg in report.charts.items():
        (docs / "images").mkdir(exist_ok=True)
        (docs / "images" / name).write_text(svg, encoding="utf-8")
