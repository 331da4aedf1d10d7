"""Speed and error of matrix products on one thread, against ggml's and the core's limits."""

import argparse
import statistics
from dataclasses import dataclass

from ...micro import PEER_NAME, kernel_sets, measure_rows, row_names
from ...programs import BenchError
from ...report import MISSING, Report, Row, number, ratio, table, times

WORKS = {"times1": "1 input", "times64": "64 inputs", "times512": "512 inputs"}
FAR = "timesfar"
REPACKED = "repacked"
LIMITS = {
    "read/1": "Reading memory in one run",
    "read/4": "Reading it in 4 runs at once",
    "read/8": "Reading it in 8 runs at once",
    "bytes/16": "Products of bytes, summed in 16 bits",
    "bytes/32": "Products of bytes, summed in 32 bits",
}


@dataclass
class Products:
    rows: dict[str, Row]
    types: list[str]
    isa: str

    def get(
        self, work: str, dtype: str, who: str, counter: str = "values_per_second"
    ) -> float | None:
        return self.rows.get(f"{work}/{dtype}/{who}", {}).get(counter)

    def against(self, work: str, who: str, counter: str = "values_per_second") -> dict[str, float]:
        """Ours over theirs, for each type that they have."""
        quotients = {
            dtype: ratio(
                self.get(work, dtype, self.isa, counter), self.get(work, dtype, who, counter)
            )
            for dtype in self.types
        }
        return {dtype: value for dtype, value in quotients.items() if value is not None}

    def read_rate(self) -> float:
        rates = [row["bytes_per_second"] for name, row in self.rows.items() if "/read/" in name]
        return float(max(rates))

    def bits(self, dtype: str) -> float:
        row = self.rows[f"{FAR}/{dtype}/{self.isa}"]
        return float(8 * row["bytes_per_second"] / row["values_per_second"])


def summarize(results: Products) -> list[Row]:
    summary = []
    for what, who, counter in (
        ("Speed against ggml", PEER_NAME, "values_per_second"),
        ("Speed against repacked ggml", REPACKED, "values_per_second"),
        ("Error against ggml", PEER_NAME, "error"),
    ):
        for work, inputs in WORKS.items():
            if quotients := results.against(work, who, counter):
                worst = (max if counter == "error" else min)(quotients, key=quotients.__getitem__)
                summary.append(
                    {"what": what, "inputs": inputs, "isa": results.isa, "types": len(quotients)}
                    | {"mean": statistics.geometric_mean(quotients.values())}
                    | {"worst": quotients[worst], "worst_type": worst}
                )
    return summary


def summary_table(summary: list[Row]) -> str:
    lines = [
        [
            row["what"],
            row["inputs"],
            row["types"],
            times(row["mean"]),
            f"{times(row['worst'])} ({row['worst_type']})",
        ]
        for row in summary
    ]
    return table(["Measure", "With", "Types", "Geometric mean", "Worst"], lines, labels=2)


def speed_table(results: Products) -> str:
    header = ["Type"]
    for inputs in WORKS.values():
        header += [inputs, "× ggml", "× repacked"]
    lines = []
    for dtype in results.types:
        line = [dtype]
        for work in WORKS:
            line.append(number(results.get(work, dtype, results.isa), 1e9))
            line += [number(results.against(work, who).get(dtype)) for who in (PEER_NAME, REPACKED)]
        errors = (results.get("times64", dtype, who, "error") for who in (results.isa, PEER_NAME))
        lines.append(line + [MISSING if error is None else f"{error:.1e}" for error in errors])
    return table([*header, "Error", "ggml's"], lines)


def memory_table(results: Products) -> str:
    lines = []
    for dtype in sorted(results.types, key=lambda dtype: -round(results.bits(dtype), 2)):
        ours, *theirs = (
            results.get(FAR, dtype, who, "bytes_per_second")
            for who in (results.isa, PEER_NAME, REPACKED)
        )
        share = f"{(ours or 0) / results.read_rate():.0%}"
        lines.append(
            [
                dtype,
                f"{results.bits(dtype):.2f}",
                number(ours, 1e9),
                share,
                *(number(rate, 1e9) for rate in theirs),
            ]
        )
    return table(
        ["Type", "Bits", "GB/s", "Of the best read rate", "ggml, GB/s", "Repacked, GB/s"], lines
    )


def limits_table(rows: dict[str, Row]) -> str:
    lines = []
    for name, label in LIMITS.items():
        if row := rows.get(f"limit/{name}"):
            read = number(row.get("bytes_per_second"), 1e9, " GB/s")
            lines.append(
                [label, read if "read" in name else number(row["values_per_second"], 1e9, " G/s")]
            )
    return table(["One core's limit", "Rate"], lines)


def measure(options: argparse.Namespace) -> Report:
    known = [name[1] for name in row_names() if name[0] == "times1" and name[2] == PEER_NAME]
    if unknown := set(options.types or []) - set(known):
        raise BenchError(f"the peer does not multiply by {min(unknown)}")
    types = [name for name in known if name in (options.types or known)]
    isas = kernel_sets(options)
    contenders = "|".join([PEER_NAME, REPACKED, *isas])
    pattern = f"^limit/|^times[^/]*/({'|'.join(types)})/({contenders})(/|$)"
    rows = measure_rows(pattern, options.repeat)

    summary = [row for isa in isas for row in summarize(Products(rows, types, isa))]
    fastest = Products(rows, types, isas[0])
    sections = {
        "products-summary": summary_table(summarize(fastest)),
        "products": speed_table(fastest),
        "products-memory": memory_table(fastest),
        "products-limits": limits_table(rows),
    }
    return Report(list(rows.values()), sections, summary)
