"""What has moved since the last run: alerts, headline figures and people's decisions."""

from collections.abc import Iterator, Sequence

from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.governance.audit.narration import narrate
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import Context
from insurance_monitor.report.pages import Tile
from insurance_monitor.store.records import Row

DONE_TO_ALERTS = {
    "alert_acknowledged": "acknowledged",
    "alert_silenced": "silenced",
    "alert_resolved": "resolved",
}


def alerts_before(report: Context) -> set[str]:
    """As the last completed run left them, whatever has been decided since."""
    return {alert_name(vars(alert)) for alert in (report.previous.open_alerts if report.previous else [])}


def alert_moves(report: Context) -> str:
    """Empty if there is no alert to speak of."""
    before, now = alerts_before(report), {alert_name(vars(alert)) for alert in report.result.open_alerts}
    between = {_name(alert) for alert in report.since.opened}
    decided = {_name(each["subject"]) for each in report.since.decisions if each["type"] == "alert_resolved"}
    moves = {
        "Opened": now - before - decided,
        "Opened again after a decision to resolve it": now & decided,
        "Still open": (now & before) - decided,
        "Closed by a pass": before - now - decided,
        "Closed by a decision": decided - now,
        "Opened and closed in between": between - before - now - decided,
    }
    return " ".join(f"{verb}: {f.listed(sorted(names))}." for verb, names in moves.items() if names)


def tile_moves(before: Sequence[Tile], now: Sequence[Tile]) -> Iterator[str]:
    """A label names any accident year, so a new year is not set against the old one."""
    was = {tile.label: tile.value for tile in before}
    moves = [
        f"{tile.label[:1].lower()}{tile.label[1:]} "
        + (f"stayed at {old}" if old == tile.value else f"from {old} to {tile.value}")
        for tile in now
        if (old := was.get(tile.label))
    ]
    if moves:
        yield f"Headline figures, each over its own run's period: {'; '.join(moves)}."


def decision(entry: Row) -> str:
    who, data = f"On {f.long_date(entry['time'])}, {entry['actor']}", entry["data"]
    if entry["subject"]:
        until = f" until {f.long_date(data['until'])}" if "until" in data else ""
        done = f"{DONE_TO_ALERTS[entry['type']]} the alert on {alert_name(entry['subject'])}{until}"
        return f"{who} {done}: {data['reason']}"
    said = narrate(entry | {"data": {key: value for key, value in data.items() if key != "peril"}})
    return f"{who} {said[:1].lower()}{said[1:]}" + f" ({data.get('peril')})" * ("peril" in data)


def _name(alert: Row) -> str:
    return alert_name(alert | {"peril": None})
