"""Each open alert's own chart, with its onset and what has been done about it."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import date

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

ALERTS_CHARTED = 8  # a size cap
MEASURES = ("frequency", "severity", "cost")


def alerts(report: Context) -> list[Section]:
    blocks: list[str | list[Chart]] = []
    for number, alert in enumerate(report.result.open_alerts):
        blocks += [_story(report, alert), _charts(report, alert) if number < ALERTS_CHARTED else []]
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


def _story(report: Context, alert: Finding) -> str:
    figures, name = _figures(report, alert), alert_name(vars(alert))
    actions = [
        *(
            f"From {f.long_date(c.since)}, predicted {c.measure} was {describe_change(c)}"
            for c in _changes(report, alert)
        ),
        *(
            decision(each)
            for each in report.since.on_open_alerts
            if (each["subject"]["kind"], each["subject"]["segment"]) == (alert.kind, alert.segment)
        ),
    ]
    sentences = [
        f"The alert on {name}",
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
    if alert.kind == "mix" and figures.drift.mix:
        named = [
            each for each in figures.drift.mix.features if (alert.segment or "").startswith(each.feature)
        ]
        return [drift.shares_chart(each) for each in sorted(named, key=lambda each: len(each.feature))[-1:]]
    return []


def _by_period(report: Context, alert: Finding) -> Iterator[Chart]:
    """A change in claims handling has no series of its own, and shows in the whole book's."""
    found, shown = report.figures.drift, slice(-drift.PERIODS_SHOWN, None)
    measure = alert.kind
    if alert.kind == "development":
        measure = "frequency" if "reporting" in alert.check or "cost" not in found.measures else "cost"
    segment = alert.segment if alert.kind in MEASURES else None
    own = [part for part in found.parts if part.measure == measure]
    part = next((each for each in own if each.segment == segment and each.by_period), None)
    if part and alert.kind in MEASURES:
        series = [Series("Actual ÷ expected", part.by_period[shown], "points")]
        series.append(Series("Fitted level", part.fitted[shown], "path"))
    elif not segment and measure in found.measures:
        series = [Series("Actual ÷ expected", found.measures[measure].by_period.ratio[shown])]
    else:
        return
    periods, unit = found.periods[shown], "month" if found.months_per_period < 12 else "year"
    labels = [f.month(start) if unit == "month" else start.year for start in periods]
    series.append(Series("The model", [1.0] * len(periods), "target"))
    rest = ", outside the segments set apart" * bool(
        part and not segment and len(own) > 1 and alert.kind in MEASURES
    )
    caption = (
        "Claims so far against the current model, allowing for season, without events"
        + ", with large claims capped" * (measure != "frequency")
        + ". The newest points rest on the fewest claims."
    )
    svg = chart(labels, series, f.whole_percent, f"Accident {unit}", 1, _marks(report, alert, periods))
    yield Chart(f"{f.words(measure)} for {segment or 'the whole book'}{rest}", svg, caption, wide=True)


def _marks(report: Context, alert: Finding, periods: list[date]) -> dict[int, str]:
    """A decision stands at the month whose report it answered, since it may have been taken much later."""
    figures = _figures(report, alert)
    names: dict[int, dict[str, None]] = {}
    days = [(figures.since, "onset"), (figures.first_seen, "alert raised")]
    days += [(each.since, "model changed") for each in _changes(report, alert)]
    days += [
        (date.fromisoformat(each["data"]["as_of"]), "acknowledged")
        for each in report.since.on_open_alerts
        if each["type"] == "alert_acknowledged"
        and (each["subject"]["kind"], each["subject"]["segment"]) == (alert.kind, alert.segment)
    ]
    for day, name in days:
        if day and periods and day >= periods[0]:
            names.setdefault(bisect_right(periods, day) - 1, {})[name] = None
    return {place: f.words(f.listed(each)) for place, each in names.items()}
