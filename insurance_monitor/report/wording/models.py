"""Changes of model, in words."""

from collections.abc import Sequence
from datetime import date
from math import expm1
from typing import cast

from insurance_monitor.checks.model_changes.results import Change, ModelResult
from insurance_monitor.experience import Experience
from insurance_monitor.findings import Finding, Kind
from insurance_monitor.models.rate_change import Condition
from insurance_monitor.periods import month_end
from insurance_monitor.report.formats import long_date, signed
from insurance_monitor.results.outputs import RunResult

MONTHS_UNTESTED = 3  # a judgement: by then the level's own test has claims to go on


def describe_change(change: Change) -> str:
    if change.kind == "rebase":
        return f"rebased by {signed(change.level, '.1%')}"
    if not change.rules:
        return f"{'refitted' if change.kind == 'refit' else 'rebased by segment'}, by {signed(change.move, '.1%')} in all"
    rules = [
        f"{signed(expm1(rule.log_factor), '.1%')} where {' and '.join(map(_condition, rule.conditions))}"
        for rule in change.rules
    ]
    return "rebased by " + "; ".join([f"{signed(change.level, '.1%')} for all"] * bool(change.level) + rules)


def _condition(condition: Condition) -> str:
    if condition.below is not None:
        return f"{condition.feature} is {'under' if condition.holds else 'at least'} {condition.below:,g}"
    levels = condition.levels
    named = " or ".join(levels) if all(levels) else f"one of {len(levels)} levels"
    return f"{condition.feature} is {'' if condition.holds else 'not '}{named}"


def mended_by(result: RunResult) -> dict[tuple[str, str | None], str]:
    mended = result.figures.model.mended if result.figures.model else []
    return {
        (each.kind, each.segment): f"the change to the model on {long_date(each.since)}" for each in mended
    }


def why_no_calibration(experience: Experience, trained_through: date | None, wanted: int) -> str:
    """``trained_through`` is given if the book has whole accident years, all of which the model has seen."""
    if trained_through is None:
        return "No calibration was made: it needs a complete accident year with cover and claims."
    unseen = (experience.claims["accident_date"] > trained_through).sum()
    months = f", or {wanted:,} claims on later accidents, of which {unseen:,} are reported" * experience.dated
    return (
        f"No calibration was made, because the model was trained on accidents to {long_date(trained_through)}. "
        f"It needs a complete accident year after that{months}. To have intervals now, give the model before it "
        "under [[earlier_models]], or out-of-fold predictions as `out_of_fold` under [model]."
    )


def widths_start_afresh(open_alerts: Sequence[Finding]) -> list[Finding]:
    """With a pass for each open alert on width, which could otherwise never close."""
    message = "Widths are not compared with earlier ones across a change of model."
    return [
        Finding("coverage", each.check, "pass", message, each.segment)
        for each in open_alerts
        if each.check == "width"
    ]


def untested_changes(model: ModelResult, as_of: date) -> list[Finding]:
    """A recent change that ran ahead of the claims may be foresight, or a slip."""
    latest = {change.measure: change for change in model.changes}
    return [
        Finding(
            cast(Kind, measure),
            "untested_change",
            "warn",
            f"From {long_date(change.since)}, predicted {measure} was {describe_change(change)}. Earlier claims "
            "fit the old model better, so only the claims since then can test the change.",
            action="Confirm that the change was meant.",
        )
        for measure, change in latest.items()
        if model.regime_from.get(measure, date.min) >= change.since.replace(day=1)
        and change.since > month_end(as_of, -MONTHS_UNTESTED)
    ]
