"""The first screen: whether the model is right, what changed, what it costs and what to do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date

from insurance_monitor.checks.model_changes.results import ModelResult
from insurance_monitor.development.results import AccidentYear
from insurance_monitor.findings import Finding
from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.periods import months_before
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import Context
from insurance_monitor.report.formats import Format
from insurance_monitor.report.pages import Tile
from insurance_monitor.report.sections.coverage import BY_YEAR, main_judgement, year_judged
from insurance_monitor.report.sections.drift import AGAINST_EXPECTED, span, uncapped
from insurance_monitor.report.sections.indication import INDICATION
from insurance_monitor.report.sections.premium import premium_tiles
from insurance_monitor.report.standing import PRICE_KINDS, standing_of
from insurance_monitor.report.wording.coverage import in_words, reference_change
from insurance_monitor.report.wording.indication import HEADLINES, event_name, explanation, movement
from insurance_monitor.report.wording.models import describe_change, mended_by
from insurance_monitor.report.wording.movement import alert_moves, alerts_before, decision, tile_moves
from insurance_monitor.results.perils import TotalYear

WARNINGS_SHOWN = 3
CARRIED = (
    "An earlier run found this. The check did not fail in this run, but the alert stays open until it passes."
)


@dataclass(frozen=True)
class Headline:
    status: str
    verdict: str
    explanation: str
    alerts: list[tuple[str, Finding]]
    tiles: list[Tile]
    lists: dict[str, list[str]]


def headline(report: Context) -> Headline:
    before = alerts_before(report)
    blocked = report.result.status == "blocked"
    standing = (
        [each for each in report.result.findings if each.status == "fail"]
        if blocked
        else report.result.open_alerts
    )
    alerts = [
        (
            name[:1].upper() + name[1:] + " (new)" * (bool(report.previous) and name not in before),
            _dated(alert, report),
        )
        for alert in standing
        if (name := alert_name(vars(alert)))
    ]
    watched = report.findings(*PRICE_KINDS, "premium", "mix", "data_quality", "leakage")
    warnings = [each.message for each in watched if each.status == "warn"]
    more = [f"And {len(warnings) - WARNINGS_SHOWN} more, in the sections below."] * (
        len(warnings) > WARNINGS_SHOWN
    )
    lists = {
        "Since the last run": [
            *([] if blocked else _changes(report)),
            *map(decision, report.since.decisions),
        ],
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
    return Headline(
        standing_of(report.result),
        *_verdict(report, standing),
        alerts,
        [] if blocked else list(_tiles(report)),
        lists,
    )


def _dated(alert: Finding, report: Context) -> Finding:
    """An alert that is only carried on keeps its old words, whose figures are on no page of this run."""
    failed = {(each.kind, each.segment) for each in report.result.findings if each.status == "fail"}
    return (
        alert
        if (alert.kind, alert.segment) in failed
        else replace(alert, message=f"{alert.message} {CARRIED}")
    )


def _verdict(report: Context, alerts: list[Finding]) -> tuple[str, str]:
    if report.result.status == "blocked":
        return (
            "The run was blocked.",
            "Nothing is said here about the model, and the calibration in force is unchanged.",
        )
    if not (found := report.figures.indication):  # the dashboard shows runs of release 0.1.0 too
        return "This run gave no indication.", "An earlier release made it."
    text = " ".join([explanation(found, report.inputs.settings.currency), movement(found)])
    tests = report.findings("frequency", "severity")
    if found.reason != "too_little_data" and (
        untested := [each.kind for each in tests if (each.check, each.status) == ("book", "too_little_data")]
    ):
        text += f" There is too little data to test {' and '.join(untested)}."
    if report.settings.model.is_target:
        text += (
            f" This book's model is its {report.settings.model.cost}, so a change to it is a change in rates."
        )
    if any(alert.kind == "premium" for alert in alerts):
        return f"{HEADLINES[found.action]} Premiums have slipped against its cost.", text
    if alerts and not any(alert.kind in PRICE_KINDS for alert in alerts):
        return f"{HEADLINES[found.action]} Something else needs a look.", text
    return HEADLINES[found.action], text


def _tiles(report: Context) -> Iterator[Tile]:
    if (found := report.figures.indication) and found.change is not None:
        detail = (
            f"90% range {f.change(found.lower)} to {f.change(found.upper)}. Policies written "
            f"{f.month(found.written_from)} to {f.month(found.written_to)}, at ultimate."
        )
        yield Tile(f"Indicated change in {found.measure}", f.change(found.change), detail, INDICATION)
    for kind, measure in report.figures.drift.measures.items():
        if level := measure.level:
            detail = (
                f"90% range {f.change(level.lower)} to {f.change(level.upper)}. Accidents of "
                f"{span(report.figures.drift.window)}, as emerged so far"
                + ", without events" * bool(report.figures.events.listed)
                + ", large claims capped" * (kind != "frequency")
                + "."
            )
            if (whole := uncapped(report, kind)) is not None:
                events = ", events too" * bool(report.figures.events.listed)
                detail += f" With every claim in full{events}: {f.change(whole)}."
            yield Tile(f"{f.words(kind)} against model", f.change(level.value), detail, AGAINST_EXPECTED)
    if judged := main_judgement(report):
        bounded = [(name, each[0]) for name, each in judged.coverage.targets.items() if each[0].overall.width]
        for target, result in sorted(bounded, key=lambda each: each[0] != "severity")[:1]:
            detail = (
                f"{f.percent(result.overall.attainable)} due. Accidents of {year_judged(judged)}"
                f"{', provisional' * judged.coverage.provisional}. Verdict on all targets: {in_words(judged.coverage)}."
            )
            label = f"{result.level * 100:g}% {target} intervals held in {judged.accident_year}"
            yield Tile(label, f.percent(result.overall.coverage), detail, BY_YEAR)
    if (year := report.years[-1]).ultimate is not None:
        yield ultimate_tile(year, report.result.as_of, report.rough_money, "Ultimates")
    if premium := report.figures.premium:
        yield from premium_tiles(premium.years, premium.written, report.result.as_of)


def ultimate_tile(year: AccidentYear | TotalYear, as_of: date, money: Format, source: str) -> Tile:
    last = min(as_of, date(year.accident_year, 12, 31))
    detail = (
        f"90% range {money(year.lower)} to {money(year.upper)}. " * (year.lower != year.upper)
        + f"Accidents to {f.long_date(last)}, every claim in full. {money(year.reported)} reported."
    )
    return Tile(
        f"{year.accident_year}{' so far' * (last < date(year.accident_year, 12, 31))} at ultimate",
        money(year.ultimate),
        detail,
        source,
    )


def _changes(report: Context) -> Iterator[str]:
    if blocked := report.since.blocked:
        yield f"Blocked: {f.listed(map(f.long_date, blocked))}."
    if not report.previous:
        yield f"This is the first {'completed ' * bool(blocked)}run, so there is nothing to compare it with."
        return
    moves = alert_moves(report) or "No alert was open then, and none has opened."
    yield f"The last completed run was as of {f.long_date(report.previous.as_of)}. {moves}"
    if report.previous.format == report.result.format:  # release 0.1.0's levels were on another basis
        yield from tile_moves(list(_tiles(Context(report.inputs, report.previous))), list(_tiles(report)))
    for (kind, segment), change in mended_by(report.result).items():
        yield f"The alert on {alert_name({'kind': kind, 'segment': segment})} was mended by {change}."
    for each in report.model.changes[len((report.previous.figures.model or ModelResult("")).changes) :]:
        yield f"From {f.long_date(each.since)}, predicted {each.measure} was {describe_change(each)}."
    back = report.figures.development and report.figures.development.look_back
    if back and (total := back.total) and back.measure == "incurred" and total.previous_ultimate:
        moved_by = f"{'rose' if total.movement >= 0 else 'fell'} by {report.rough_money(abs(total.movement))}"
        share = abs(total.movement / total.previous_ultimate)
        yield (
            f"The ultimate cost of all accidents up to {f.long_date(back.since)} {moved_by}, which is "
            f"{f.percent(share) if share >= 0.0005 else 'under 0.1%'} of {report.rough_money(total.previous_ultimate)}."
        )
    for last in report.figures.comparisons[-1:]:
        widths = f.listed(
            f"{target} {f.change(reference_change(each))} at the {each.reference.level * 100:g}% level"
            for target, each in last.targets.items()
        )
        yield f"The new intervals' width against the last calibration's, on the same risks: {widths}."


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
