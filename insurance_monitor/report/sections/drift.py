"""Actual against expected, how well the model ranks, and the mix of new business."""

from datetime import date, timedelta
from typing import Any

from insurance_monitor.checks.drift.results import FeatureMix, RankingWindow, Window
from insurance_monitor.report import formats as f
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.context import Context, year_span
from insurance_monitor.report.pages import Chart, Column, Section, Table

PERIODS_SHOWN, SEGMENTS_SHOWN = 36, 8  # size caps
AGAINST_EXPECTED = "Actual against expected"


def span(window: Window | None) -> str:
    if window is None:
        return ""
    first, last = window.first, window.before - timedelta(1)
    whole_years = first.month == window.before.month == 1
    return (
        year_span(range(first.year, last.year + 1)) if whole_years else f"{f.month(first)} to {f.month(last)}"
    )


def by_period(report: Context) -> list[Chart]:
    drift = report.figures.drift
    monthly = drift.months_per_period < 12
    labels = [f.month(start) if monthly else start.year for start in drift.periods][-PERIODS_SHOWN:]
    charts, across = [], max(len(drift.measures), 2)
    for kind, measure in drift.measures.items():
        ratio, lower, upper = (
            getattr(measure.by_period, name)[-PERIODS_SHOWN:] for name in ("ratio", "lower", "upper")
        )
        if any(value is not None for value in ratio):
            series = [Series("Actual ÷ expected", ratio), Series("Chance alone", [], "band", lower, upper)]
            svg = chart(labels, series, f.whole_percent, f"Accident {'month' if monthly else 'year'}", across)
            charts.append(Chart(f.words(kind), svg))
    return charts


def uncapped(report: Context, kind: str) -> float | None:
    """The window's level with large claims in full and events left in, where that is another figure."""
    found = report.figures.indication
    if not found or kind != found.measure or not (kind == "cost" or report.figures.events.listed):
        return None
    return next((each.change for each in found.walk if each.step == "development"), None)


def _levels(report: Context) -> list[dict[str, Any]]:
    """Each measure over the last year, then each alert and warning over its own accidents."""
    drift, rows = report.figures.drift, []
    for kind, each in drift.measures.items():
        if each.level and drift.window:
            recent = drift.periods.index(drift.window.first)
            totals = {
                name: sum(filter(None, getattr(each.by_period, name)[recent:]))
                for name in ("actual", "expected")
            }
            rows.append({"name": f.words(kind), "window": span(drift.window), **totals, **vars(each.level)})
            if (whole := uncapped(report, kind)) is not None:
                rows.append(
                    {
                        "name": f"{f.words(kind)}, every claim in full",
                        "window": span(drift.window),
                        "value": whole,
                    }
                )
    for verdict in drift.verdicts:
        found = verdict.figures
        if (
            verdict.status in ("fail", "warn")
            and verdict.kind in drift.measures
            and found.level
            and drift.window
        ):
            name = f"{'Alert' if verdict.status == 'fail' else 'Warning'}: {verdict.kind}"
            name += (
                f" for {verdict.segment}"
                if verdict.segment
                else ", other segments" * ("without_segments" in verdict.remarks)
            )
            window = span(Window(found.level_from or date.min, drift.window.before))
            rows.append(vars(found) | vars(found.level) | {"name": name, "window": window})
    return rows


def experience(report: Context) -> Section:
    rows = _levels(report)
    columns = [Column("Measure", "name"), Column("Accidents of", "window"), *_against_the_model("value")]
    caption = (
        "Each period's claims against what the model expects to have emerged by the same age, allowing for season. "
        "If the model is right, nine points in ten fall in the grey band. In this section the very largest claims are "
        "capped, and the expectation with them, so amounts are below those reported."
    )
    return Section(
        "Are claims as the model expects?",
        [
            by_period(report),
            caption if rows else "",
            Table(
                AGAINST_EXPECTED,
                columns,
                rows,
                "Above zero, claims are higher than priced. Ranges are 90%. Frequency is in claims, and the rest in money. "
                "A row with every claim in full has no cap and leaves events in, so a few claims can swing it.",
            ),
            *_segments(report),
            _periods(report),
            *report.checks("Pricing checks", "frequency", "severity", "cost"),
        ],
    )


def _against_the_model(key: str) -> list[Column]:
    totals = [Column("Actual", "actual", f.whole), Column("Expected", "expected", f.whole)]
    return [
        *totals,
        Column("Against the model", key, f.change),
        Column("Range from", "lower", f.change),
        Column("to", "upper", f.change),
    ]


def _segments(report: Context) -> list[Table]:
    rows: list[dict[str, Any]] = []
    for kind, measure in report.figures.drift.measures.items():
        book = 1 + (measure.level.value if measure.level else 0)
        for feature, segments in measure.by_segment.items():
            for row in segments:
                errors = {
                    key: value - 1
                    for key in ("ratio", "lower", "upper")
                    if (value := getattr(row, key)) is not None
                }
                apart = abs(row.ratio - book) / max((row.upper or 0) - row.ratio, 1e-9)
                rows.append(vars(row) | errors | {"measure": kind, "feature": feature, "apart": apart})
    columns = [Column("Measure", "measure", f.words), Column("Feature", "feature"), Column("Band", "label")]
    columns += _against_the_model("ratio")
    furthest = sorted(rows, key=lambda row: -row["apart"])
    note = (
        f"Accidents of {span(report.figures.drift.window)}. Among many segments, about one in ten lies outside "
        "its own range by chance. Alerts allow for that."
    )
    return [
        Table("Segments that stand out most", columns, furthest[:SEGMENTS_SHOWN], note),
        Table("Every segment", columns, rows, folded=True),
    ]


def _periods(report: Context) -> Table:
    figures = report.figures.drift
    rows = [
        {"measure": kind, "period": start}
        | {key: getattr(measure.by_period, key)[n] for key in ("actual", "expected", "ratio")}
        for kind, measure in figures.measures.items()
        for n, start in list(enumerate(figures.periods))[: -PERIODS_SHOWN - 1 : -1]
    ]
    columns = [
        Column("Measure", "measure", f.words),
        Column("Accidents from", "period", f.long_date),
        Column("Actual so far", "actual", f.whole),
        Column("Expected so far", "expected", f.whole),
        Column("Actual ÷ expected", "ratio", f.percent),
    ]
    return Table("Every period", columns, rows, folded=True)


def ranking(report: Context) -> Section:
    figures = report.figures.drift.ranking
    windows = [window for window in (figures.before, figures.now) if window] if figures else []
    rows = [
        {"window": span(window) + " (seen in training)" * window.in_sample}
        | vars(window.gini)
        | vars(window.deviance)
        for window in windows
    ]
    columns = [
        Column("Accidents of", "window"),
        Column("Gini", "value", f.factor),
        Column("Range from", "lower", f.factor),
        Column("to", "upper", f.factor),
        Column("Deviance", "deviance", f.precise),
        Column("Lost to miscalibration", "miscalibration", f.precise),
        Column("Gained by discrimination", "discrimination", f.precise),
    ]
    charts = [lift_chart(window, figures.measure) for window in windows if figures]
    note = "A rebase mends miscalibration. Only a refit restores discrimination."
    return Section(
        "Does the model still rank risks?",
        [
            charts,
            Table("Gini and deviance", columns, rows, note),
            *report.checks("Ranking checks", "ranking"),
        ],
    )


def lift_chart(window: RankingWindow, measure: str) -> Chart:
    rows = window.lift
    series = [
        Series(f.words(name), [getattr(row, name) / row.exposure for row in rows])
        for name in ("expected", "actual")
    ]
    return Chart(
        f"{f.words(measure)} per year of cover, {span(window)}",
        chart(range(1, len(rows) + 1), series, x_title="Decile of prediction"),
    )


def mix(report: Context) -> Section:
    windows, checks = report.figures.drift.mix, report.checks("Mix checks", "mix")
    if not windows:
        return Section("Has the business changed?", checks)
    features = windows.moved_most()
    rows = [vars(feature) | {"status": feature.verdict} for feature in features]
    columns = [
        Column("Feature", "feature"),
        Column("Stability index", "distance", f.factor),
        Column("Result", "status"),
    ]
    return Section(
        "Has the business changed?",
        [
            f"Business written in {span(windows.current)} against {span(windows.reference)}, for what has moved most.",
            [shares_chart(feature) for feature in features[:2]],
            Table(
                "Movement by feature",
                columns,
                rows,
                "The index is zero for no change. Results also allow for chance and season.",
                len(rows) > 16,
            ),
            *checks,
        ],
    )


def shares_chart(feature: FeatureMix) -> Chart:
    bins = [
        each for each in zip(feature.labels, feature.reference, feature.current, strict=True) if any(each[1:])
    ]
    largest_moves = sorted(bins, key=lambda each: -abs(each[2] - each[1]))[:24]
    labels, before, now = zip(
        *([each for each in bins if each in largest_moves] or [("", 0, 0)]), strict=True
    )
    return Chart(
        feature.feature,
        chart(labels, [Series("Before", before, "bars"), Series("Now", now, "bars")], f.whole_percent),
    )
