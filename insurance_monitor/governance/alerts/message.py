"""The one message that a run sends."""

from collections.abc import Sequence
from datetime import date

from insurance_monitor.governance.alerts.lifecycle import Movement
from insurance_monitor.store.records import Row


def alert_name(alert: Row) -> str:
    kind = alert["kind"].replace("_", " ")
    name = f"{kind} in {alert['segment']}" if alert["segment"] else kind
    return f"{name} ({alert['peril']})" if alert.get("peril") else name


def is_silenced(alert: Row, today: date) -> bool:
    return bool((alert["silenced_until"] or "") >= today.isoformat())


def compose(
    book: str, occasion: str, alerts: Sequence[Row], movement: Movement, closing: Sequence[str], today: date
) -> tuple[str, str]:
    """A title and a plain-text body. Silenced alerts are counted and not described."""
    audible = [alert for alert in alerts if not is_silenced(alert, today)]
    new = sum(alert["alert"] in movement.opened for alert in audible)
    tally = f"{len(audible)} open alert{'s' * (len(audible) != 1)}" + (f", {new} new" if new else "")
    paragraphs = [_describe(alert, alert["alert"] in movement.opened) for alert in audible]
    paragraphs += [
        f"Resolved: {alert_name(alert)} (alert {alert['alert']})."
        + (f" It was mended by {alert['mended_by']}." if "mended_by" in alert else "")
        for alert in movement.resolved
    ]
    if silenced := len(alerts) - len(audible):
        paragraphs.append(f"Open but silenced: {silenced}.")
    title = f"{book}, {occasion}: {tally if audible else 'no new alerts' if alerts else 'no alerts'}"
    return title, "\n\n".join([*(paragraphs or ["No alert is open."]), *closing])


def _describe(alert: Row, is_new: bool) -> str:
    age = "NEW" if is_new else f"open since {alert['opened_on']}"
    if alert["acknowledged_by"]:
        age += f", acknowledged by {alert['acknowledged_by']}"
    finding = alert["finding"]
    action = f"\nAction: {finding['action']}" if finding["action"] else ""
    action += f"\nModel: {finding['model']}" if finding.get("model") else ""
    return f"Alert {alert['alert']}: {alert_name(alert)} ({age})\n{finding['message']}{action}"
