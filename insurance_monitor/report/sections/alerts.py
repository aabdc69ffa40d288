"""Each open alert's own chart, with its onset and what has been done about it."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from markupsafe import Markup

from insurance_monitor.checks.drift.results import DriftFigures
from insurance_monitor.checks.model_changes.results import Change
from insurance_monitor.findings import Finding
from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.report import formats as f
from insurance_monitor.report.charts import Series, chart
from insurance_monitor.report.context import Context
from insurance_monitor.report.pages import Chart, Section
from insurance_monitor.report.sections import coverage, drift, premium
from insurance_monitor.report.wording.models import describe_change
from insurance_monitor.report.wording.movement import decision
from insurance_monitor.store.records import Row

ALERTS_CHARTED = 8  # a size cap
SHOWN = slice(-drift.PERIODS_SHOWN, None)
MEASURES = ("frequency", "severity", "cost")


def alerts(report: Context) -> list[Section]:
    blocks: list[str | list[Chart]] = []
    for number, alert in enumerate(report.result.open_alerts):
        name, story = f"Alert on {alert_name(vars(alert))}", _story(report, alert)
        if charts := number < ALERTS_CHARTED and _charts(report, alert):
            first, *others = charts
            if alert.kind == "development" or (alert.segment and alert.kind in ("coverage", "premium")):
                story += " The chart is of the whole book."
            titled = replace(first, title=f"{name}: {first.title}", caption=f"{story} {first.caption}")
            blocks.append([titled, *others])
        else:
            blocks.append(f"{name}. {story}")
    return [Section("What is behind the alerts?", blocks)] if blocks else []


def _figures(report: Context, alert: Finding) -> DriftFigures:
    own = [v for v in report.figures.drift.verdicts if (v.kind, v.segment) == (alert.kind, alert.segment)]
    own.sort(key=lambda verdict: (verdict.status != "fail", verdict.check != alert.check))
    return own[0].figures if own else DriftFigures()


def _changes(report: Context, alert: Finding) -> list[Change]:
    """Those to the alert's measure since it began."""
    figures = _figures(report, alert)
    began = figures.since or figures.first_seen or date.max
    return [
        each
        for each in report.model.changes
        if alert.kind in (*MEASURES, "ranking") and each.since >= began
        if alert.kind in (each.measure, "cost", "ranking") or each.measure == "cost"
    ]


def _decisions(report: Context, alert: Finding) -> list[Row]:
    own = (alert.kind, alert.segment)
    return [e for e in report.since.on_open_alerts if (e["subject"]["kind"], e["subject"]["segment"]) == own]


def _story(report: Context, alert: Finding) -> str:
    figures = _figures(report, alert)
    actions = [
        *(
            f"From {f.long_date(c.since)}, predicted {c.measure} was {describe_change(c)}"
            for c in _changes(report, alert)
        ),
        *map(decision, _decisions(report, alert)),
    ]
    sentences = [
        f"Its likeliest onset is {figures.since:%B %Y}" if figures.since else "",
        f"It was first raised as of {f.long_date(figures.first_seen)}" if figures.first_seen else "",
        *(actions or ["No action is on the record"]),
    ]
    return " ".join(map(f.sentence, filter(None, sentences)))


def _charts(report: Context, alert: Finding) -> list[Chart]:
    figures = report.figures
    if alert.kind in (*MEASURES, "development"):
        return list(_by_period(report, alert))
    if alert.kind == "coverage":
        return coverage.over_time(report.result.history) or coverage.decile_charts(report)
    if alert.kind == "premium" and figures.premium:
        onsets = [each.recent_from for each in figures.premium.slips if each.segment == alert.segment]
        return premium.priced_chart(figures.premium, next(iter(onsets), None))
    if alert.kind == "ranking" and (ranking := figures.drift.ranking):
        return [drift.lift_chart(each, ranking.measure) for each in (ranking.before, ranking.now) if each]
    return list(_mix(report, alert)) if alert.kind == "mix" else []


def _mix(report: Context, alert: Finding) -> Iterator[Chart]:
    mix, named = report.figures.drift.mix, _figures(report, alert).named
    for feature in (each for each in (mix.features if mix else []) if each.feature == alert.segment):
        if feature.by_period:
            series = [Series(f"{feature.feature} {named}", feature.by_period[SHOWN])]
            svg = _over_periods(report, alert, series, "Start", 2)
            yield Chart("share of new business", svg)
        yield drift.shares_chart(feature)


def _by_period(report: Context, alert: Finding) -> Iterator[Chart]:
    """A change in claims handling has no series of its own, and shows in the whole book's."""
    found, measure = report.figures.drift, str(alert.kind)
    if alert.kind == "development":
        measure = "frequency" if "reporting" in alert.check or "cost" not in found.measures else "cost"
    segment = alert.segment if alert.kind in MEASURES else None
    own = [part for part in found.parts if part.measure == measure]
    part = next((each for each in own if each.segment == segment and each.by_period), None)
    if part and alert.kind in MEASURES:
        series = [Series("Actual ÷ expected", part.by_period[SHOWN], "points")]
        series.append(Series("Fitted level", part.fitted[SHOWN], "path"))
    elif not segment and measure in found.measures:
        series = [Series("Actual ÷ expected", found.measures[measure].by_period.ratio[SHOWN])]
    else:
        return
    series.append(Series("The model", [1.0] * len(found.periods[SHOWN]), "target"))
    rest = ", outside the segments set apart" * bool(
        part and not segment and len(own) > 1 and alert.kind in MEASURES
    )
    caption = (
        "Claims so far against the current model, allowing for season, without events"
        + ", with large claims capped" * (measure != "frequency")
        + ". The newest points rest on the fewest claims."
    )
    title = f"{measure} against the model{rest}"
    yield Chart(title, _over_periods(report, alert, series, "Accident", 1), caption, wide=True)


def _over_periods(
    report: Context, alert: Finding, series: list[Series], dated_by: str, across: int
) -> Markup:
    periods, monthly = report.figures.drift.periods[SHOWN], report.figures.drift.months_per_period < 12
    labels = [f.month(start) if monthly else start.year for start in periods]
    x_title = f"{dated_by} {'month' if monthly else 'year'}"
    return chart(labels, series, f.whole_percent, x_title, across, _marks(report, alert, periods))


def _marks(report: Context, alert: Finding, periods: list[date]) -> dict[int, str]:
    """A decision stands at the end of the month whose report it answered, since it may have been taken much later."""
    figures = _figures(report, alert)
    starts = [(figures.since, "onset"), *((each.since, "model changed") for each in _changes(report, alert))]
    ends = [(figures.first_seen, "alert raised")] + [
        (date.fromisoformat(each["data"]["as_of"]), each["type"].removeprefix("alert_"))
        for each in _decisions(report, alert)
        if "as_of" in each["data"]
    ]
    names: dict[int, dict[str, None]] = {}
    for days, back in ((starts, 1), (ends, 0)):
        for day, name in days:
            if day and periods and day >= periods[0]:
                names.setdefault(bisect_right(periods, day) - back, {})[name] = None
    return {place: f.words(f.listed(each)) for place, each in names.items()}
