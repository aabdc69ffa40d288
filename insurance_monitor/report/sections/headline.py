"""The first screen: whether the model is right, what changed, what it costs and what to do."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from insurance_monitor.alerts.message import alert_name
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import Context, Document, advice
from insurance_monitor.report.sections.coverage import main_judgement
from insurance_monitor.report.sections.drift import levels

PRICE_KINDS = ("frequency", "severity", "cost", "ranking")
WARNINGS_SHOWN = 3


class Tile(NamedTuple):
    label: str
    value: str
    detail: str


@dataclass(frozen=True)
class Headline:
    status: str
    verdict: str
    explanation: str
    alerts: list[Document]
    tiles: list[Tile]
    lists: dict[str, list[str]]


def headline(report: Context) -> Headline:
    before = {alert_name(alert) for alert in report.inputs["prior"]["open_alerts"]}
    blocked = report.result["status"] == "blocked"
    standing = (
        [each for each in report.result["findings"] if each["status"] == "fail"]
        if blocked
        else report.result["open_alerts"]
    )
    alerts = [
        alert
        | {
            "name": name[:1].upper() + name[1:],
            "new": bool(report.previous) and name not in before,
            "action": advice(alert),
        }
        for alert in standing
        if (name := alert_name(alert))
    ]
    warnings = [
        each["message"]
        for each in report.findings(*PRICE_KINDS, "mix", "data_quality", "leakage")
        if each["status"] == "warn"
    ]
    more = [f"And {len(warnings) - WARNINGS_SHOWN} more, in the sections below."] * (
        len(warnings) > WARNINGS_SHOWN
    )
    lists = {
        "Since the last run": [] if blocked else list(_changes(report, before)),
        "Against the earlier version of this month": list(_restated(report)),
        "The new calibration is not in force": [held] if (held := report.result.get("held_because")) else [],
        "To watch": warnings[:WARNINGS_SHOWN] + more,
    }
    return Headline(*_verdict(report, alerts), alerts, [] if blocked else list(_tiles(report)), lists)


def _verdict(report: Context, alerts: list[Document]) -> tuple[str, str, str]:
    if report.result["status"] == "blocked":
        return (
            "fail",
            "The run was blocked.",
            "Nothing is said here about the model, and the calibration in force is unchanged.",
        )
    if any(alert["kind"] in PRICE_KINDS for alert in alerts):
        return (
            "fail",
            "The model is no longer right.",
            "The difference is too large, and has lasted too long, to be chance.",
        )
    if alerts:
        return "warn", "Something has changed that needs a look.", "No alert is open on the model's prices."
    tested = [each["status"] for each in report.findings("frequency", "severity", "cost")]
    if "warn" in tested:
        return (
            "warn",
            "No alert, but claims may be moving away from the model.",
            "The evidence is not yet strong enough to act on.",
        )
    if "pass" not in tested:
        return (
            "too_little_data",
            "There is too little data to say whether the model is right.",
            "No alert is open, which is not the same as a pass.",
        )
    untested = " and ".join(
        each["kind"]
        for each in report.findings("frequency", "severity")
        if each["status"] == "too_little_data"
    )
    caveat = f" There is too little data to test {untested}." if untested else " No action is needed."
    return "pass", "There is no sign that the model is wrong.", f"No alert is open.{caveat}"


def _tiles(report: Context) -> Iterator[Tile]:
    for level in levels(report):
        detail = f"{f.change(level['lower'])} to {f.change(level['upper'])}, {level['window']}"
        yield Tile(f"{level['name']} against model", f.change(level["level"]), detail)
    judgement = main_judgement(report) or {"targets": {}}
    bounded = [
        (name, each[0]["overall"])
        for name, each in judgement["targets"].items()
        if each[0]["overall"]["width"]
    ]
    for target, overall in sorted(bounded, key=lambda each: each[0] != "severity")[:1]:
        detail = f"{f.percent(overall['attainable'])} due{', provisional' * judgement['provisional']}"
        yield Tile(f"{f.words(target)} intervals held", f.percent(overall["coverage"]), detail)
    year = report.figures("develop")["years"][-1]
    if year["ultimate"] is not None:
        label = f"{year['accident_year']}{' so far' * bool(year['note'])} at ultimate"
        yield Tile(
            label, report.rough_money(year["ultimate"]), f"{report.rough_money(year['reported'])} reported"
        )


def _changes(report: Context, before: set[str]) -> Iterator[str]:
    if not report.previous:
        yield "This is the first run, so there is nothing to compare it with."
        return
    now = {alert_name(alert) for alert in report.result["open_alerts"]}
    moved = [
        f"{verb}: {', '.join(sorted(names))}."
        for verb, names in (("Opened", now - before), ("Resolved", before - now))
        if names
    ]
    yield " ".join(moved) or f"No alert has opened or closed since {f.long_date(report.previous['as_of'])}."
    back = report.figures("develop")["look_back"]
    if back and back["total"] and back["measure"] == "incurred" and back["total"]["previous_ultimate"]:
        movement, share = (
            back["total"]["movement"],
            back["total"]["movement"] / back["total"]["previous_ultimate"],
        )
        moved_by = f"{'rose' if movement >= 0 else 'fell'} by {report.rough_money(abs(movement))}"
        yield f"The ultimate cost of earlier accidents {moved_by} ({f.change(share)})."
    if comparisons := report.figures("recalibrate")["comparisons"]:
        widths = [
            f"{target} {f.change(each['width_change'])}"
            for target, each in comparisons[-1]["targets"].items()
        ]
        yield f"Width of the new intervals against those in force: {', '.join(widths)}."


def _restated(report: Context) -> Iterator[str]:
    if not report.superseded:
        return
    earlier = Context(report.inputs, report.superseded)
    if report.superseded["status"] != report.result["status"]:
        yield f"That run was {report.superseded['status']}."
    elif report.superseded["result_digest"] == report.result["result_digest"]:
        yield "The inputs differ, and the figures do not."
    was = {year["accident_year"]: year["ultimate"] for year in earlier.figures("develop").get("years", [])}
    for year in report.figures("develop").get("years", []):
        if (
            (before := was.get(year["accident_year"]))
            and year["ultimate"]
            and abs(year["ultimate"] / before - 1) > 0.0005
        ):
            move = f"from {report.money(before)} to {report.money(year['ultimate'])}"
            yield f"The ultimate for {year['accident_year']} moved {move}."
