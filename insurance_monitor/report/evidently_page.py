"""Evidently's view of the mix of new business, on our bins and with our verdicts."""

import os
import re
import warnings
from collections.abc import Mapping
from typing import Any

import polars as pl

# Evidently's page runs scripts, and must still fetch nothing.
POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; style-src 'unsafe-inline'; "
    "img-src data: blob:; font-src data:"
)


def sanitise(text: str) -> str:
    """Evidently writes names and values into a script and reads titles as Markdown, escaping neither."""
    return re.sub(r"[^\w .,+%=()£$€-]", "·", text.replace("<", "under "))[:60]


def evidently_page(reference: pl.DataFrame, current: pl.DataFrame, moved: Mapping[str, bool]) -> bytes:
    """The frames hold sanitise bin labels. ``moved`` says which columns our own mix check flagged."""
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
    return page.replace(
        "<head>", f'<head><meta http-equiv="Content-Security-Policy" content="{POLICY}">', 1
    ).encode()
