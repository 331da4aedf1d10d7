"""Speed and error of every encoder and decoder on one thread (about two minutes)."""

import argparse
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import geometric_mean

from ...micro import PEER_NAME, case_name, kernel_sets, measure_rows
from ...report import MISSING, Report, Row, change, number, ratio, table, times

WORKS = ("setup", "encode", "effort", "decode", "stream")
DECODING = {"decode": "in cache", "stream": "into 1 GiB"}
MILLION = 1e6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument_group("suite kernels").add_argument(
        "--work", nargs="+", choices=WORKS, default=WORKS, help="only these kinds of row"
    )


def peer_searches(dtype: str, importance: bool) -> bool:
    """Whether the peer's encoder tries many scales, where otherwise it only rounds."""
    if dtype in ("Q4_0", "Q4_1", "Q5_0", "Q5_1"):
        return importance
    return dtype.startswith("IQ") or dtype.endswith("_K")


@dataclass(frozen=True)
class Results:
    rows: Mapping[str, Row]
    isas: list[str]

    def types(self, work: str) -> list[str]:
        parts = [name.split("/") for name in self.rows]
        return [part[1] for part in parts if part[0] == work and part[2:] == self.isas[:1]]

    def encode_cases(self) -> list[tuple[str, bool]]:
        return [
            (dtype, importance)
            for dtype in self.types("encode")
            for importance in (False, True)
            if case_name("encode", dtype, self.isas[0], importance) in self.rows
        ]

    def get(self, name: str, counter: str = "values_per_second") -> float | None:
        return self.rows.get(name, {}).get(counter)

    def speedup(self, work: str, dtype: str, isa: str, importance: bool = False) -> float | None:
        ours, theirs = (
            self.get(case_name(work, dtype, who, importance)) for who in (isa, PEER_NAME)
        )
        return ratio(ours, theirs)

    def share_of_memset(self, work: str, dtype: str, isa: str) -> float | None:
        return ratio(self.get(case_name(work, dtype, isa)), self.get(f"{work}/F32/memset"))


def encode_table(results: Results) -> str:
    best = results.isas[0]
    lines = []
    for dtype, importance in results.encode_cases():
        theirs, ours = (case_name("encode", dtype, who, importance) for who in (PEER_NAME, best))
        is_starred = theirs in results.rows and peer_searches(dtype, importance)
        lines.append(
            [
                dtype + "\\*" * is_starred,
                "yes" if importance else "no",
                number(results.get(theirs), MILLION),
                number(results.get(ours), MILLION),
                *(times(results.speedup("encode", dtype, isa, importance)) for isa in results.isas),
                number(results.get(ours, "error")),
                change(ratio(results.get(ours, "error"), results.get(theirs, "error"))),
            ]
        )
    header = ["Type", "Importance", "ggml, M/s", "quantmill, M/s", *results.isas]
    return table([*header, "Error", "Against ggml's"], lines, labels=2)


def overview_table(results: Results) -> str:
    """A line for each type that the peer encodes, on the fastest kernel set."""
    best = results.isas[0]

    def against_peer(dtype: str, importance: bool) -> list[str]:
        speedup = results.speedup("encode", dtype, best, importance)
        if speedup is None:
            return [MISSING, MISSING]
        ours, theirs = (
            results.get(case_name("encode", dtype, who, importance), "error")
            for who in (best, PEER_NAME)
        )
        star = "\\*" * peer_searches(dtype, importance)
        return [times(speedup) + star, change(ratio(ours, theirs))]

    lines = [
        [
            dtype,
            number(results.get(case_name("encode", dtype, best, True)), MILLION),
            *against_peer(dtype, True),
            *against_peer(dtype, False),
            times(results.speedup("decode", dtype, best)),
        ]
        for dtype in results.types("encode")
        if results.speedup("encode", dtype, best, True)
    ]
    header = ["Type", "M/s", "With importance", "Error", "Without", "Error", "Decoding"]
    return table(header, lines)


def effort_summary(results: Results) -> str:
    """Over the types that have other efforts, with importance."""
    lines = []
    for effort in ("fast", "best"):
        names = [case_name("encode", t, results.isas[0], True) for t in results.types("encode")]
        speeds, errors = (
            [q for n in names if (q := ratio(results.get(f"{n}/{effort}", c), results.get(n, c)))]
            for c in ("values_per_second", "error")
        )
        if speeds:
            lines.append(
                [
                    effort,
                    times(geometric_mean(speeds)),
                    f"{times(min(speeds))} to {times(max(speeds))}",
                    change(geometric_mean(errors)),
                    f"{change(min(errors))} to {change(max(errors))}",
                ]
            )
    return table(["Effort", "Speed", "By type", "Error", "By type"], lines)


def effort_table(results: Results) -> str:
    lines = []
    for dtype in results.types("encode"):
        normal = case_name("encode", dtype, results.isas[0], True)
        line = [dtype]
        for name in (f"{normal}/fast", f"{normal}/best"):
            line.append(times(ratio(results.get(name), results.get(normal))))
            line.append(change(ratio(results.get(name, "error"), results.get(normal, "error"))))
        if line[1] != MISSING:
            lines.append(line)
    return table(["Type", "fast: speed", "fast: error", "best: speed", "best: error"], lines)


def decode_table(results: Results) -> str:
    best = results.isas[0]
    lines = [
        [
            dtype,
            number(results.get(case_name("decode", dtype, PEER_NAME)), MILLION),
            number(results.get(case_name("decode", dtype, best)), MILLION),
            *(times(results.speedup("decode", dtype, isa)) for isa in results.isas),
            *(number(results.share_of_memset(w, dtype, best), 0.01, "%") for w in DECODING),
        ]
        for dtype in results.types("decode") or results.types("stream")
    ]
    header = ["Type", "ggml, M/s", "quantmill, M/s", *results.isas]
    return table([*header, "In cache, of memset", "Into 1 GiB, of memset"], lines)


def summarize(results: Results) -> list[Row]:
    summary = []

    def add(what: str, isa: str, cases: Iterable[tuple[str, float | None]]) -> None:
        known = {case: value for case, value in cases if value is not None}
        if known:
            lowest = min(known, key=known.__getitem__)
            figures = {"geometric_mean": geometric_mean(known.values()), "lowest": known[lowest]}
            summary.append({"what": what, "isa": isa, "cases": len(known), **figures, "at": lowest})

    # The float types are in the tables, but would flatter the means.
    def blocks(work: str) -> list[str]:
        return [dtype for dtype in results.types(work) if not dtype.startswith(("F", "BF"))]

    for isa in results.isas:
        for searching, kind in ((True, "searching"), (False, "rounding")):
            speedups = [
                (dtype + ", importance" * given, results.speedup("encode", dtype, isa, given))
                for dtype, given in results.encode_cases()
                if dtype in blocks("encode") and peer_searches(dtype, given) == searching
            ]
            add(f"Encoding, {kind} cases, against {PEER_NAME}", isa, speedups)
        speedups = [(dtype, results.speedup("decode", dtype, isa)) for dtype in blocks("decode")]
        add(f"Decoding in cache, against {PEER_NAME}", isa, speedups)
        for work, where in DECODING.items():
            shares = [(dtype, results.share_of_memset(work, dtype, isa)) for dtype in blocks(work)]
            add(f"Decoding {where}, against memset", isa, shares)
    return summary


def summary_text(results: Results, summary: list[Row]) -> str:
    lines = [
        [
            *(row[key] for key in ("what", "isa", "cases")),
            times(row["geometric_mean"]),
            f"{times(row['lowest'])} ({row['at']})",
        ]
        for row in summary
    ]
    notes = []
    for work, where in DECODING.items():
        if memset := results.get(f"{work}/F32/memset"):
            notes.append(
                f"memset writes {number(memset, MILLION)} million floats a second {where}."
            )
    for who, label in ((results.isas[0], "quantmill"), (PEER_NAME, "ggml")):
        names = {case_name("setup", dtype, who): dtype for dtype in results.types("setup")}
        if waits := [(results.get(name, "seconds") or 0, names[name]) for name in names]:
            seconds, dtype = max(waits)
            notes.append(
                f"{label}'s slowest first block takes {number(seconds, 1e-3)} ms ({dtype})."
            )
    header = ["Speed", "Kernels", "Cases", "Geometric mean", "Lowest"]
    return "\n\n".join([table(header, lines, labels=2), "\n".join(notes)]).strip()


def measure(options: argparse.Namespace) -> Report:
    isas = kernel_sets(options)
    types = "|".join(options.types or ["[^/]+"])
    who = "|".join([PEER_NAME, *isas])
    patterns = {
        "setup": f"setup/({types})/({PEER_NAME}|{isas[0]})/",
        "encode": f"encode/({types})/({who})/(importance/)?min_time",
        "effort": f"encode/({types})/{isas[0]}/",
        "decode": f"decode/(F32/memset|({types})/({who}))/",
        "stream": f"stream/(F32/memset|({types})/({who}))/",
    }
    pattern = "|".join(f"^{patterns[work]}" for work in options.work)
    results = Results(measure_rows(pattern, options.repeat), isas)
    summary = summarize(results)
    sections = {
        "encode": encode_table(results),
        "effort": effort_table(results),
        "decode": decode_table(results),
        "encoders": overview_table(results),
        "effort-summary": effort_summary(results),
        "kernels": summary_text(results, summary),
    }
    filled = {name: text for name, text in sections.items() if text}
    return Report(list(results.rows.values()), filled, summary)
