"""A run's forecast for renewing its book, and its judgement of earlier forecasts."""

from insurance_monitor.findings import Finding
from insurance_monitor.forecasting.covers import renewal
from insurance_monitor.forecasting.hindsight import Made, judge_forecasts
from insurance_monitor.forecasting.results import Outlook
from insurance_monitor.forecasting.total import Peril, forecast
from insurance_monitor.forecasting.variability import measure_variability
from insurance_monitor.periods import months_before
from insurance_monitor.pipeline.run import Run
from insurance_monitor.report.wording.forecast import forecast_findings
from insurance_monitor.results.outputs import Figures

YEARS_JUDGED = 3  # a size cap


def look_ahead(run: Run) -> list[Finding]:
    """There is none for a book whose amounts cannot be judged."""
    drift = run.figures.drift
    if "cost" not in drift.measures:
        return []
    varied, covers = (
        measure_variability(run.table, drift, run.figures.events, run.settings.line),
        renewal(run.whole, drift),
    )
    if not sum(covers.by_segment) > 0:
        return []
    earlier = [
        Made(each.as_of, *each.forecast)
        for each in (run.previous.history if run.previous else [])
        if each.forecast
    ]
    # The latest of each year, for a book that is not run every month.
    spans = [
        [months_before(run.as_of, 12 * each) for each in (years + 1, years)]
        for years in range(1, YEARS_JUDGED + 1)
    ]
    due = [
        made for first, last in spans for made in [each for each in earlier if first < each.on <= last][-1:]
    ]
    judged = list(judge_forecasts(run.whole_table, due, lambda day: run.history.predictions(day)["cost"]))
    made = forecast({"": Peril(run.whole.as_of, drift.parts, varied, covers, drift.term_months)})
    run.figures.outlook = Outlook(run.whole.as_of, varied, covers, made, judged)
    return forecast_findings(judged)


def to_renew(figures: Figures) -> Peril:
    assert figures.outlook, "only a run with a forecast has a book to renew"
    outlook, drift = figures.outlook, figures.drift
    return Peril(outlook.as_of, drift.parts, outlook.variability, outlook.renewal, drift.term_months)
