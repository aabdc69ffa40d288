"""What the report draws."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import date
from typing import Any

import numpy as np

from insurance_monitor import metrics
from insurance_monitor.arrays import days
from insurance_monitor.checks.drift.binning import spread_rows
from insurance_monitor.checks.drift.breakdown import Breakdown
from insurance_monitor.checks.drift.breaks import find_steps
from insurance_monitor.checks.drift.grid import divide
from insurance_monitor.checks.drift.measures import Measure
from insurance_monitor.checks.drift.series import Series, season

CLAIM_FREE_ROWS = 20_000


def measure_figures(series: Series, tables: Sequence[Breakdown], first: int) -> dict[str, Any]:
    """The whole book's level from period ``first``, each period net of season, and each segment."""
    used, steps = series.expected > 0, find_steps(series, bar=4)
    fit, expected = steps.scans[0], series.expected * season(series, steps.onsets)
    variance = series.variance + np.square(series.shared).sum(axis=0) + steps.scans[-1].noise[first] ** 2
    margin = 1.645 * np.sqrt(variance)
    columns = {"actual": series.actual, "expected": expected, "ratio": divide(series.actual, expected)}
    columns |= {"lower": np.maximum(1 - margin, 0), "upper": 1 + margin}
    return {
        "level": asdict(fit.level(first)) if used[first:].any() else None,
        "change": asdict(fit.change(first)) if used[first:].any() and used[:first].any() else None,
        "by_period": {name: np.where(used, column, np.nan) for name, column in columns.items()},
        "by_segment": {table.split.feature: _segments(table, series, first) for table in tables},
    }


def _segments(table: Breakdown, series: Series, first: int) -> list[dict[str, Any]]:
    actual = (table.actual * (series.expected > 0))[:, first:].sum(axis=1)
    expected = (table.share * series.expected)[:, first:].sum(axis=1)
    volume = (table.share * table.measure.volume)[:, first:].sum(axis=1)
    ratio, margin = divide(actual, expected), 1.645 * np.sqrt(divide(table.dispersion, volume))
    margin *= np.sqrt(np.maximum(ratio, 1))
    columns = {"actual": actual, "expected": expected, "ratio": ratio}
    columns |= {"lower": np.maximum(ratio - margin, np.minimum(ratio, 0)), "upper": ratio + margin}
    return [
        {"label": table.split.labels[n]} | {name: column[n] for name, column in columns.items()}
        for n in np.flatnonzero(expected > 0)
    ]


def ranking_figures(measure: Measure, first: int, stop: int) -> dict[str, Any] | None:
    """Gini, lift and deviance over some periods, on every cover with a claim and a sample of the others."""
    history, grid = measure.history, measure.history.grid
    claims, covers = history.claims, history.experience.covers
    inside = (claims.period >= first) & (claims.period < stop)
    if inside.sum() < 30:
        return None
    claimed, on_cover = np.unique(claims.cover[inside], return_inverse=True)
    start, end = days(covers["start_date"]), days(covers["end_date"])
    free = (start < grid.edges[stop]) & (end >= grid.edges[first])
    free[claimed] = False
    others = np.flatnonzero(free)
    sample = others[spread_rows(0, len(others), CLAIM_FREE_ROWS)]
    rows, end = np.append(claimed, sample), end + 1
    # Exposure counts only as far as its claims have had time to emerge.
    emerged = np.append(0, np.cumsum((measure.pattern.share * np.diff(grid.edges))[first:stop]))
    span = [np.interp(day[rows], grid.edges[first : stop + 1], emerged) for day in (start, end)]
    exposure = covers["exposure"].to_numpy()[rows] * (span[1] - span[0]) / (end[rows] - start[rows])
    exposure[len(claimed) :] *= len(others) / max(len(sample), 1)
    actual = np.maximum(np.bincount(on_cover, measure.latest[inside] * measure.load, len(rows)), 0)
    if actual.sum() <= 0 or exposure.sum() <= 0:
        return None
    data = actual, covers[measure.kind].to_numpy()[rows], exposure
    return {
        "first": grid.start(first),
        "before": grid.start(stop),
        "in_sample": first < history.unseen,
        "gini": asdict(metrics.gini(*data)),
        "lift": metrics.lift_table(*data).to_dicts(),
        "deviance": asdict(metrics.deviance_split(*data, power=1 if measure.kind == "frequency" else 1.5)),
    }


def plain(value: Any) -> Any:
    """As JSON: no NaN, and six significant figures, so the last bits of a sum cannot change a digest."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.6g}") if np.isfinite(value) else None
    return value.isoformat() if isinstance(value, date) else value
