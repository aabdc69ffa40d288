"""The first screen: whether the model is right, what changed, what it costs and what to do."""

from collections.abc import Iterator
from dataclasses import dataclass

from insurance_monitor.checks.model_changes.results import ModelResult
from insurance_monitor.findings import Finding
from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.periods import months_before
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import Context
from insurance_monitor.report.pages import Tile
from insurance_monitor.report.sections.coverage import main_judgement
from insurance_monitor.report.sections.drift import span
from insurance_monitor.report.sections.premium import premium_tiles
from insurance_monitor.report.wording.indication import HEADLINES, event_name, explanation, movement
from insurance_monitor.report.wording.models import describe_change, mended_by

PRICE_KINDS = ("frequency", "severity", "cost", "ranking")
WARNINGS_SHOWN = 3
STATUS = {"keep": "pass", "watch": "warn", "rebase": "fail", "refit": "fail"}


@dataclass(frozen=True)
class Headline:
    status: str
    verdict: str
    explanation: str
    alerts: list[tuple[str, Finding]]
    tiles: list[Tile]
    lists: dict[str, list[str]]


def headline(report: Context) -> Headline:
    before = {alert_name(vars(alert)) for alert in report.inputs.prior.open_alerts}
    blocked = report.result.status == "blocked"
    standing = (
        [each for each in report.result.findings if each.status == "fail"]
        if blocked
        else report.result.open_alerts
    )
    alerts = [
        (name[:1].upper() + name[1:] + " (new)" * (bool(report.previous) and name not in before), alert)
        for alert in standing
        if (name := alert_name(vars(alert)))
    ]
    watched = report.findings(*PRICE_KINDS, "premium", "mix", "data_quality", "leakage")
    warnings = [each.message for each in watched if each.status == "warn"]
    more = [f"And {len(warnings) - WARNINGS_SHOWN} more, in the sections below."] * (
        len(warnings) > WARNINGS_SHOWN
    )
    lists = {
        "Since the last run": [] if blocked else list(_changes(report, before)),
        "Against the earlier version of this month": list(_restated(report)),
        "The new calibration is not in force": [held] if (held := report.result.held_because) else [],
        "There are no new intervals": [
            each.message
            for each in report.findings("coverage")
            if each.check == "calibration" and not report.figures.calibration
        ],
        "Events set apart": [
            f"{event_name(each)}, {f.long_date(each.first)} to {f.long_date(each.last)}: "
            f"{each.claims:,} claims so far, against a usual {each.usual_claims:,.0f}."
            for each in report.figures.events.listed
            if not blocked and each.last > months_before(report.result.as_of, 12)
        ],
        "To watch": warnings[:WARNINGS_SHOWN] + more,
    }
    return Headline(*_verdict(report, standing), alerts, [] if blocked else list(_tiles(report)), lists)


def _verdict(report: Context, alerts: list[Finding]) -> tuple[str, str, str]:
    if report.result.status == "blocked":
        return (
            "fail",
            "The run was blocked.",
            "Nothing is said here about the model, and the calibration in force is unchanged.",
        )
    if not (found := report.figures.indication):  # the dashboard shows runs of release 0.1.0 too
        return "fail" if alerts else "pass", "This run gave no indication.", "An earlier release made it."
    status = "too_little_data" if found.reason == "too_little_data" else STATUS[found.action]
    text = " ".join([explanation(found, report.inputs.settings.currency), movement(found)])
    tests = report.findings("frequency", "severity")
    if status != "too_little_data" and (
        untested := [each.kind for each in tests if (each.check, each.status) == ("book", "too_little_data")]
    ):
        text += f" There is too little data to test {' and '.join(untested)}."
    if report.settings.model.is_target:
        text += (
            f" This book's model is its {report.settings.model.cost}, so a change to it is a change in rates."
        )
    if any(alert.kind == "premium" for alert in alerts):
        return "fail", f"{HEADLINES[found.action]} Premiums have slipped against its cost.", text
    if alerts and not any(alert.kind in PRICE_KINDS for alert in alerts):
        return "warn", f"{HEADLINES[found.action]} Something else needs a look.", text
    return "fail" if alerts else status, HEADLINES[found.action], text


def _tiles(report: Context) -> Iterator[Tile]:
    if (found := report.figures.indication) and found.change is not None:
        detail = f"{f.change(found.lower)} to {f.change(found.upper)}, next twelve months' policies"
        yield Tile(f"Indicated change in {found.measure}", f.change(found.change), detail)
    for kind, measure in report.figures.drift.measures.items():
        if level := measure.level:
            detail = (
                f"{f.change(level.lower)} to {f.change(level.upper)}, {span(report.figures.drift.window)}"
            )
            yield Tile(f"{f.words(kind)} against model", f.change(level.value), detail)
    if judged := main_judgement(report):
        bounded = [
            (name, each[0].overall) for name, each in judged.coverage.targets.items() if each[0].overall.width
        ]
        for target, overall in sorted(bounded, key=lambda each: each[0] != "severity")[:1]:
            detail = f"{f.percent(overall.attainable)} due{', provisional' * judged.coverage.provisional}"
            yield Tile(f"{f.words(target)} intervals held", f.percent(overall.coverage), detail)
    if (year := report.years[-1]).ultimate is not None:
        label = f"{year.accident_year}{' so far' * bool(year.note)} at ultimate"
        yield Tile(label, report.rough_money(year.ultimate), f"{report.rough_money(year.reported)} reported")
    if premium := report.figures.premium:
        yield from premium_tiles(premium.years, premium.written, report.result.as_of)


def _changes(report: Context, before: set[str]) -> Iterator[str]:
    if not report.previous:
        yield "This is the first run, so there is nothing to compare it with."
        return
    now = {alert_name(vars(alert)) for alert in report.result.open_alerts}
    moved = [
        f"{verb}: {f.listed(sorted(names))}."
        for verb, names in (("Opened", now - before), ("Resolved", before - now))
        if names
    ]
    yield " ".join(moved) or f"No alert has opened or closed since {f.long_date(report.previous.as_of)}."
    for (kind, segment), change in mended_by(report.result).items():
        yield f"The alert on {alert_name({'kind': kind, 'segment': segment})} was mended by {change}."
    for each in report.model.changes[len((report.previous.figures.model or ModelResult("")).changes) :]:
        yield f"From {f.long_date(each.since)}, predicted {each.measure} was {describe_change(each)}."
    back = report.figures.development and report.figures.development.look_back
    if back and (total := back.total) and back.measure == "incurred" and total.previous_ultimate:
        moved_by = f"{'rose' if total.movement >= 0 else 'fell'} by {report.rough_money(abs(total.movement))}"
        yield f"The ultimate cost of earlier accidents {moved_by} ({f.change(total.movement / total.previous_ultimate)})."
    for last in report.figures.comparisons[-1:]:
        widths = f.listed(f"{target} {f.change(each.width_change)}" for target, each in last.targets.items())
        yield f"Width of the new {last.level:.0%} intervals against the last: {widths}."


def _restated(report: Context) -> Iterator[str]:
    if not report.superseded:
        return
    if report.superseded.status != report.result.status:
        yield f"That run was {report.superseded.status}."
    elif report.superseded.result_digest == report.result.result_digest:
        yield "The inputs differ, and the figures do not."
    was = {year.accident_year: year.ultimate for year in Context(report.inputs, report.superseded).years}
    for year in report.years:
        if (
            (before := was.get(year.accident_year))
            and year.ultimate
            and abs(year.ultimate / before - 1) > 0.0005
        ):
            yield f"{year.accident_year}'s ultimate moved from {report.money(before)} to {report.money(year.ultimate)}."
