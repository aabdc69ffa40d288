"""Actual against expected, how well the model ranks, and the mix of new business."""

from datetime import date, timedelta

from insurance_monitor.report import formats as f
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.context import Context, Document
from insurance_monitor.report.pages import Chart, Column, Section, Table

PERIODS_SHOWN = 36
SEGMENTS_SHOWN = 8


def span(window: Document) -> str:
    first, last = window["first"], str(date.fromisoformat(window["before"]) - timedelta(1))
    if first.endswith("01-01") and last.endswith("12-31"):
        return first[:4] if first[:4] == last[:4] else f"{first[:4]}–{last[:4]}"
    return f"{f.month(first)} to {f.month(last)}"


def levels(report: Context) -> list[Document]:
    """How far each measure is from the model over the last year, and how far it has moved."""
    figures = report.figures("detect_drift")
    return (
        [
            {"name": f.words(kind), "window": span(figures["window"])}
            | {
                "level": each["level"]["value"],
                "lower": each["level"]["lower"],
                "upper": each["level"]["upper"],
            }
            | {f"change_{key}": (each["change"] or {}).get(key) for key in ("value", "lower", "upper")}
            for kind, each in figures["measures"].items()
            if each["level"]
        ]
        if figures
        else []
    )


def by_period(report: Context) -> list[Chart]:
    figures = report.figures("detect_drift")
    if not figures:
        return []
    monthly = figures["months_per_period"] < 12
    labels = [f.month(start) if monthly else start[:4] for start in figures["periods"]][-PERIODS_SHOWN:]
    charts = []
    for kind, measure in figures["measures"].items():
        ratio, lower, upper = (
            measure["by_period"][name][-PERIODS_SHOWN:] for name in ("ratio", "lower", "upper")
        )
        if all(value is None for value in ratio):
            continue
        series = [Series("Actual ÷ expected", ratio), Series("Chance alone", [], "band", lower, upper)]
        across = max(len(figures["measures"]), 2)
        charts.append(
            Chart(
                f.words(kind),
                chart(labels, series, f.whole_percent, f"Accident {'month' if monthly else 'year'}", across),
            )
        )
    return charts


def experience(report: Context) -> Section:
    rows = levels(report)
    columns = [
        Column("Measure", "name"),
        Column("Accidents of", "window"),
        Column("Against the model", "level", f.change),
        Column("Range from", "lower", f.change),
        Column("to", "upper", f.change),
        Column("Against earlier years", "change_value", f.change),
        Column("Range from", "change_lower", f.change),
        Column("to", "change_upper", f.change),
    ]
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
                "Level and change",
                columns,
                rows,
                "Above zero, claims are higher than priced. Ranges are 90%.",
            ),
            *_segments(report),
            _periods(report),
            *report.checks("Pricing checks", "frequency", "severity", "cost"),
        ],
    )


def _segments(report: Context) -> list[Table]:
    rows = []
    for kind, measure in report.figures("detect_drift").get("measures", {}).items():
        book = 1 + (measure["level"] or {"value": 0})["value"]
        for feature, segments in measure["by_segment"].items():
            for row in segments:
                errors = {
                    key: None if row[key] is None else row[key] - 1 for key in ("ratio", "lower", "upper")
                }
                apart = abs(row["ratio"] - book) / max((row["upper"] or 0) - row["ratio"], 1e-9)
                rows.append(row | errors | {"measure": kind, "feature": feature, "apart": apart})
    columns = [
        Column("Measure", "measure", f.words),
        Column("Feature", "feature"),
        Column("Band", "label"),
        Column("Actual", "actual", f.whole),
        Column("Expected", "expected", f.whole),
        Column("Against the model", "ratio", f.change),
        Column("Range from", "lower", f.change),
        Column("to", "upper", f.change),
    ]
    furthest = sorted(rows, key=lambda row: -row["apart"])
    note = (
        "Among many segments, about one in ten lies outside its own range by chance. Alerts allow for that."
    )
    return [
        Table("Segments that stand out most", columns, furthest[:SEGMENTS_SHOWN], note),
        Table("Every segment", columns, rows, folded=True),
    ]


def _periods(report: Context) -> Table:
    figures = report.figures("detect_drift")
    rows = [
        {"measure": kind, "period": start}
        | {key: measure["by_period"][key][n] for key in ("actual", "expected", "ratio")}
        for kind, measure in figures.get("measures", {}).items()
        for n, start in list(enumerate(figures["periods"]))[: -PERIODS_SHOWN - 1 : -1]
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
    figures = report.figures("detect_drift").get("ranking") or {}
    windows = [window for name in ("before", "now") if (window := figures.get(name))]
    rows = [
        {"window": span(window) + " (seen in training)" * window["in_sample"]}
        | window["gini"]
        | window["deviance"]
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
    charts = [_lift(window, figures["measure"]) for window in windows]
    note = "A rebase mends miscalibration. Only a refit restores discrimination."
    return Section(
        "Does the model still rank risks?",
        [
            charts,
            Table("Gini and deviance", columns, rows, note),
            *report.checks("Ranking checks", "ranking"),
        ],
    )


def _lift(window: Document, measure: str) -> Chart:
    rows = window["lift"]
    series = [
        Series(f.words(name), [row[name] / row["exposure"] for row in rows])
        for name in ("expected", "actual")
    ]
    return Chart(
        f"{f.words(measure)} per year of cover, {span(window)}",
        chart(range(1, len(rows) + 1), series, x_title="Decile of prediction"),
    )


def mix(report: Context) -> Section:
    features, checks = report.moved_most(), report.checks("Mix checks", "mix")
    if not features:
        return Section("Has the business changed?", checks)
    windows = report.figures("detect_drift")["mix"]
    rows = [feature | {"status": feature["verdict"]} for feature in features]
    columns = [
        Column("Feature", "feature"),
        Column("Stability index", "distance", f.factor),
        Column("Result", "status"),
    ]
    return Section(
        "Has the business changed?",
        [
            f"Business written in {span(windows['current'])} against {span(windows['reference'])}, for what has moved most.",
            [_shares(feature) for feature in features[:2]],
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


def _shares(feature: Document) -> Chart:
    bins = [
        each
        for each in zip(feature["labels"], feature["reference"], feature["current"], strict=True)
        if any(each[1:])
    ]
    largest_moves = sorted(bins, key=lambda each: -abs(each[2] - each[1]))[:24]
    labels, before, now = zip(
        *([each for each in bins if each in largest_moves] or [("", 0, 0)]), strict=True
    )
    return Chart(
        feature["feature"],
        chart(labels, [Series("Before", before, "bars"), Series("Now", now, "bars")], f.whole_percent),
    )
