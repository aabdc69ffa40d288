"""Evidently's view of the mix of new business, on our bins and with our verdicts."""

import json
import os
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from insurance_monitor.documents import sha256

# Evidently's page runs scripts, and must still fetch nothing from elsewhere.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'{}; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:"
)
VIEWERS = "evidently"  # the folder, among the reports, of the script that every run's page shares
VIEWER = re.compile(rf'<script src="\.\./({VIEWERS}/[0-9a-f]+\.js)"></script>'.encode())
BANNER = Markup(
    '<div style="font: 15px/1.5 system-ui, sans-serif; color: #1c2530; padding: 16px 24px; background: #f5f7f9">'
    '<h1 style="font-size: 22px; margin: 0">{book}: the mix of new business, as of {as_of}</h1>'
    "<p>Business written in {current} (current) against {reference} (reference), on a sample of each. "
    "<b>This page looks only at who is being insured. It says nothing of claims, or of whether prices are right</b>, so "
    "it can find no drift while the report has alerts. Its verdicts are the report's own mix checks, on every policy.</p>"
    '<a href="{report}">Back to the monthly report</a></div>'
)


@dataclass(frozen=True)
class Scope:
    """What the page is about, in words, and the ``report`` that it belongs to."""

    book: str
    as_of: str
    reference: str
    current: str
    report: str


class Page(NamedTuple):
    """The ``viewer`` is nine tenths of it and the same every month, so it is kept once, under ``viewer_name``."""

    html: bytes
    viewer_name: str
    viewer: bytes


def sanitise(text: str) -> str:
    """Evidently writes names and values into a script and reads titles as Markdown, escaping neither."""
    return re.sub(r"[^\w .,+%=()£$€-]", "·", text.replace("<", "under "))[:60]


def evidently_page(
    reference: pl.DataFrame, current: pl.DataFrame, moved: Mapping[str, bool], scope: Scope
) -> Page:
    """The frames hold sanitised bin labels. ``moved`` says which columns our own mix check flagged."""
    os.environ["DO_NOT_TRACK"] = "1"
    from evidently import DataDefinition, Dataset, Report
    from evidently.legacy.calculations.stattests.psi import psi_stat_test
    from evidently.legacy.calculations.stattests.registry import StatTest, register_stattest
    from evidently.legacy.core import ColumnType
    from evidently.presets import DataDriftPreset

    def verdict(before: Any, now: Any, kind: Any, threshold: float) -> tuple[float, bool]:
        return psi_stat_test(before, now, kind, threshold).drift_score, moved[before.name]

    test = StatTest("monitor", "PSI on this sample; verdict from the report", [ColumnType.Categorical])
    register_stattest(test, default_impl=verdict)
    definition = DataDefinition(categorical_columns=reference.columns)
    now, before = (Dataset.from_pandas(rows.to_pandas(), definition) for rows in (current, reference))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        snapshot = Report([DataDriftPreset(method=test.name, drift_share=0.01)]).run(now, before)
        page = snapshot.get_html_str(as_iframe=False)
    for variable in ("var metric_", "var additional_graphs_"):
        start = page.index("{", page.index(variable))
        widgets, end = json.JSONDecoder().raw_decode(page, start)
        _put_right(widgets, sum(moved.values()))
        page = page[:start] + json.dumps(widgets).replace("<", "\\u003c") + page[end:]
    head = Markup(
        '<head><meta http-equiv="Content-Security-Policy" content="{}"><meta charset="utf-8"><title>{}</title>'
    )
    page = page.replace("<body>", f"<body>{BANNER.format(**vars(scope))}", 1)
    policy = POLICY.format(" 'self' file:")
    page = page.replace("<head>", str(head.format(policy, f"{scope.book}: the mix of new business")), 1)
    viewer = page.partition("globalThis</script>")[2].partition("<script>")[2].partition("</script>")[0]
    name = f"{sha256(viewer.encode())[:16]}.js"
    page = page.replace(f"<script>{viewer}</script>", f'<script src="../{VIEWERS}/{name}"></script>')
    return Page(page.encode(), name, viewer.encode())


def with_viewer(page: bytes, read: Callable[[str], bytes | None]) -> bytes:
    """As one file, for a sandbox from which nothing can be fetched. ``read`` takes a path among the reports."""
    return VIEWER.sub(lambda link: b"<script>" + (read(link[1].decode()) or b"") + b"</script>", page)


def _put_right(part: Any, moved: int) -> None:
    """Evidently has no setting for the scope of its headline, or for the order of its rows and bars."""
    if isinstance(part, dict):
        if part.get("value") == "Dataset Drift":
            found = f"{moved} of these features" if moved else "None of these features"
            part.update(
                value="Mix of new business",
                label=f"{found} moved materially. Features that move together share one alert.",
            )
        if part.get("type") == "big_table":
            part["params"]["data"].sort(key=lambda row: int(row["column_name"].partition(".")[0]))
        if part.get("type") == "big_graph":  # each bin's label starts with its place
            labels = sorted({label for bars in part["params"]["data"] for label in bars["x"]})
            for bars in part["params"]["data"]:
                heights = dict(zip(bars["x"], bars["y"], strict=True))
                bars.update(x=labels, y=[heights.get(label, 0) for label in labels])
    for each in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        _put_right(each, moved)
