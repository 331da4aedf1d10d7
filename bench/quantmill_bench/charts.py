"""The docs' charts, as SVG text that is the same for the same figures."""

import io
from collections.abc import Mapping

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from .report import number, times

#: Points of a file's size in bytes, its KLD and its name.
Curve = list[tuple[float, float, str]]

PEER_COLOUR = "#8c8c8c"
OUR_COLOURS = ["#0072b2", "#009e73", "#e69f00", "#d55e00"]


def as_svg(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    text = io.StringIO()
    with mpl.rc_context({"svg.hashsalt": "quantmill", "svg.fonttype": "none"}):
        figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def speed_chart(title: str, seconds: Mapping[str, tuple[float, float]]) -> str:
    """A pair of bars for each job: the peer's time, then quantmill's."""
    figure = Figure(figsize=(8, 1 + 0.6 * len(seconds)), layout="constrained")
    axes = figure.subplots()
    places = range(len(seconds))
    theirs, ours = zip(*seconds.values(), strict=True)
    bars = axes.barh([y - 0.2 for y in places], theirs, 0.38, color=PEER_COLOUR)
    axes.bar_label(bars, [number(time) for time in theirs], padding=4)
    bars = axes.barh([y + 0.2 for y in places], ours, 0.38, color=OUR_COLOURS[0])
    labels = [f"{number(our)}  ({times(their / our)} as fast)" for their, our in seconds.values()]
    axes.bar_label(bars, labels, padding=4)
    axes.set_yticks(places, [name.replace("+", " + ") for name in seconds])
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_title(title, loc="left")
    figure.legend(
        ["llama-quantize", "quantmill"], loc="outside lower center", ncols=2, frameon=False
    )
    return as_svg(figure)


def quality_chart(panels: Mapping[str, Mapping[str, Curve]]) -> str:
    """KLD against size, with a panel for each model. The peer's curve comes first in each."""
    figure = Figure(figsize=(1 + 4 * len(panels), 4.4), layout="constrained")
    grid = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (title, curves) in zip(grid, panels.items(), strict=True):
        for colour, (label, curve) in zip(
            [PEER_COLOUR, *OUR_COLOURS], curves.items(), strict=False
        ):
            points = [(size / 1e6, kld, name) for size, kld, name in sorted(curve)]
            sizes, klds, _ = zip(*points, strict=True)
            axes.plot(sizes, klds, "o-", color=colour, label=label, markersize=4)
            for size, kld, name in points if colour == PEER_COLOUR else []:
                axes.annotate(
                    name, (size, kld), (2, 4), textcoords="offset points", size=7, rotation=45
                )
        axes.set(yscale="log", xlabel="File size, MB", ylabel="KLD (lower is better)", title=title)
        axes.margins(x=0.12, y=0.12)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
        axes.grid(alpha=0.25)
    handles, labels = grid[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    return as_svg(figure)
