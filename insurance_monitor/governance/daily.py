"""Daily care of a book: its outbox, its trail, and a month that has been missed."""

from datetime import date

from insurance_monitor.errors import TamperError
from insurance_monitor.findings import Finding
from insurance_monitor.governance.alerts.delivery import deliver_outbox, has_destinations
from insurance_monitor.governance.alerts.lifecycle import open_on_record, still_open, update_alerts
from insurance_monitor.governance.alerts.message import compose
from insurance_monitor.governance.audit.last_check import verify_and_note
from insurance_monitor.store.store import Store


def daily_care(store: Store, urls_from: str, due: date, actor: str) -> str:
    """``due`` is the latest month end that should have been run by now. Returns the trail's verdict."""
    with store.read() as records:
        if records.public_key_in_force() is None:
            return "Nothing has been recorded yet."
    verdict = verify_and_note(store)
    if verdict.status == "broken":
        raise TamperError(verdict.message)
    _raise_if_overdue(store, urls_from, due, actor)
    deliver_outbox(store, urls_from, actor)
    return verdict.message


def _raise_if_overdue(store: Store, urls_from: str, due: date, actor: str) -> None:
    with store.write(actor) as ledger:
        last = max((run["as_of"] for run in ledger.current_runs()), default=None)
        raised = [alert for alert in ledger.alerts(resolved_too=True) if alert["kind"] == "overdue"]
        if (
            last is None
            or last >= due.isoformat()
            or any(alert["finding"]["figures"]["due"] == due.isoformat() for alert in raised)
        ):
            return
        message = f"The run as of {due} is overdue. The last was as of {last}."
        finding = Finding(
            "overdue",
            "overdue",
            "fail",
            message,
            action="Find why the monthly DAG did not run, then run it.",
            figures={"due": due},
        )
        movement = update_alerts(ledger, due, still_open(open_on_record(ledger), [finding]))
        if has_destinations(urls_from):
            title, body = compose(
                ledger.book, f"{due} is overdue", ledger.alerts(), movement, [], date.today()
            )
            ledger.append("message_queued", title=title, body=body)
