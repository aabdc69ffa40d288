"""Charts as inline SVG. Series differ in marker and line as well as in colour."""

import io
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from insurance_monitor.report.formats import Format, figure

COLOURS = ("#1f5fa8", "#c2571a", "#2b7a57", "#6b4fa0", "#5b6673")
MARKERS, DASHES = "osD^v", ("-", "--", "-.", ":", "-")
GREY = "#5b6673"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "chart",
    "text.parse_math": False,  # a $ in a label is a dollar
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.edgecolor": "#aab3bd",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "axes.labelcolor": GREY,
}
PAGE_WIDTH = 10.8
HEIGHT = 2.7
LEAST_SPAN = 0.02
_DRAWING = threading.Lock()  # Matplotlib's style is global, and the dashboard draws in threads


@dataclass(frozen=True)
class Series:
    """Values for each label, None where there is none. ``low`` and ``high`` give error bars or a band."""

    name: str
    values: Sequence[float | None]
    kind: Literal["line", "path", "points", "bars", "band", "target"] = "line"
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()


def chart(
    labels: Sequence[Any],
    series: Sequence[Series],
    y_format: Format = figure,
    x_title: str = "",
    across: int = 2,
    marks: Mapping[int, str] | None = None,
) -> Markup:
    """Sized for ``across`` such charts to a row. ``marks`` name what happened at the start of some labels' periods."""
    with _DRAWING, rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, in its own fonts
        width = PAGE_WIDTH / across
        canvas = Figure(figsize=(width, HEIGHT))
        names = [str(label) if len(str(label)) <= 16 else f"{str(label)[:15]}…" for label in labels]
        step = (
            int(np.ceil(len(names) * (max(map(len, names), default=1) + 1.5) / ((width - 0.85) * 13.5))) or 1
        )
        slanted = step > 1 and series[0].kind == "bars"  # every bar needs its name
        bottom = 0.27 if slanted else 0.17 if x_title else 0.11
        axes = canvas.add_axes((0.62 / width, bottom, 1 - 0.92 / width, 0.88 - bottom))
        bars = [each for each in series if each.kind == "bars"]
        coloured = 0
        for each in series:
            _draw(axes, each, coloured % len(COLOURS), bars)
            coloured += each.kind not in ("band", "target")
        _mark(axes, marks or {}, len(names))
        if slanted:
            axes.set_xticks(range(len(names)), names, rotation=40, ha="right", rotation_mode="anchor", size=8)
        else:
            shown = range((len(names) - 1) % step, len(names), step)
            axes.set_xticks(shown, [names[n] for n in shown])
        axes.set_xlim(-0.6, len(names) - 0.4)
        axes.set_xlabel(x_title)
        low, high = axes.get_ylim()
        if y_format(0.0).endswith("%") and high - low < LEAST_SPAN:  # or a trifle would fill the chart
            axes.set_ylim((low + high - LEAST_SPAN) / 2, (low + high + LEAST_SPAN) / 2)
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: y_format(float(value))))
        axes.grid(axis="y", color="#e4e8ec")
        axes.set_axisbelow(True)
        axes.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1.04),
            ncols=len(series),
            frameon=False,
            borderaxespad=0,
            borderpad=0,
            columnspacing=1.2,
        )
        svg = io.StringIO()
        canvas.savefig(svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])  # Matplotlib escapes the text


def _mark(axes: Any, marks: Mapping[int, str], places: int) -> None:
    """Each name has a line of its own, on the side that has more room."""
    if marks:
        low, high = axes.get_ylim()
        axes.set_ylim(low, low + (high - low) / (1 - 0.08 * len(marks)))
    for line, (place, name) in enumerate(sorted(marks.items())):
        axes.axvline(place - 0.5, color="#222", linewidth=0.8, linestyle=":")
        axes.text(
            place - 0.5,
            0.99 - 0.08 * (len(marks) - 1 - line),
            f"\N{NO-BREAK SPACE}{name}\N{NO-BREAK SPACE}",
            transform=axes.get_xaxis_transform(),
            ha="right" if 2 * place > places else "left",
            va="top",
        )


def _draw(axes: Any, series: Series, style: int, bars: list[Series]) -> None:
    values, low, high = (np.array(each, dtype=float) for each in (series.values, series.low, series.high))
    x, look = (
        np.arange(max(len(values), len(low)), dtype=float),
        {"color": COLOURS[style], "label": series.name},
    )
    if series.kind == "band":
        axes.fill_between(x, low, high, color="#dde3e9", linewidth=0, label=series.name)
    elif series.kind == "target":
        axes.stairs(
            values, np.arange(len(x) + 1) - 0.5, baseline=None, color=GREY, linestyle="--", label=series.name
        )
    elif series.kind == "path":
        axes.plot(x, values, linewidth=2, **look)
    elif series.kind == "bars":
        width = 0.8 / len(bars)
        x = x + (bars.index(series) - (len(bars) - 1) / 2) * width
        axes.bar(x, values, width, hatch="////" * (style % 2), edgecolor="white", linewidth=0, **look)
    else:
        line = DASHES[style] if series.kind == "line" else "none"
        axes.plot(
            x,
            values,
            marker=MARKERS[style],
            markersize=4 if len(x) < 30 else 2.5,
            linestyle=line,
            linewidth=1.3,
            **look,
        )
    if len(low) and series.kind != "band":
        axes.vlines(x, low, high, color="#222" if series.kind == "bars" else COLOURS[style], linewidth=1.1)
