"""`alerts`: list, acknowledge, silence, resolve and deliver."""

from datetime import date
from typing import Annotated, Literal

import typer

from insurance_monitor.cli.terminal import (
    AsJson,
    BookPath,
    Reason,
    command_group,
    date_option,
    print_json,
    print_table,
    say,
)
from insurance_monitor.locations import Location

app = command_group("alerts", "See and decide on alerts, and send messages.")
Number = Annotated[int, typer.Argument(metavar="ALERT", help="Its number in `alerts list`.")]


@app.command("list")
def list_alerts(
    book: BookPath,
    resolved: Annotated[bool, typer.Option("--all", help="Resolved alerts too.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the open alerts."""
    from insurance_monitor.governance.alerts.message import alert_name
    from insurance_monitor.store.locating import open_store

    with open_store(book).read() as records:
        alerts = records.alerts(resolved_too=resolved)
    if as_json:
        return print_json(alerts)
    rows = [
        (
            a["alert"],
            alert_name(a),
            a["opened_on"],
            a["state"],
            a["silenced_until"],
            a["finding"]["message"],
            a["finding"]["action"],
        )
        for a in alerts
    ]
    return (
        print_table(["Alert", "What", "Opened", "State", "Silenced until", "Finding", "Action"], rows)
        if rows
        else say("No alert is open.")
    )


@app.command()
def acknowledge(book: BookPath, alert: Number, reason: Reason) -> None:
    """Say that you have seen an alert. It stays open."""
    _decide(book, alert, "acknowledged", reason)


@app.command()
def silence(
    book: BookPath,
    alert: Number,
    until: Annotated[date, date_option("--until", "The last day of silence.")],
    reason: Reason,
) -> None:
    """Leave an alert out of messages for a while. Reports still show it."""
    _decide(book, alert, "silenced", reason, until)


@app.command()
def resolve(book: BookPath, alert: Number, reason: Reason) -> None:
    """Close an alert by decision. If its check fails again, a new one opens."""
    _decide(book, alert, "resolved", reason)


def _decide(
    book: Location,
    alert: int,
    decision: Literal["acknowledged", "resolved", "silenced"],
    reason: str,
    until: date | None = None,
) -> None:
    from insurance_monitor.governance.alerts.lifecycle import decide_alert
    from insurance_monitor.store.locating import open_store

    decide_alert(open_store(book), alert, decision, reason, until)
    say(f"Alert {alert} is {decision}.")


@app.command()
def deliver(book: BookPath) -> None:
    """Send the messages that wait in the outbox."""
    from insurance_monitor.governance.alerts.delivery import deliver_outbox
    from insurance_monitor.pipeline.books import open_book

    opened = open_book(book)
    waiting = deliver_outbox(opened.store, opened.settings.alerts.urls_from)
    say("\n".join(waiting) or "The outbox is empty.")
    raise typer.Exit(bool(waiting))


@app.command()
def test(book: BookPath) -> None:
    """Send a test message to every destination."""
    from insurance_monitor.governance.alerts.delivery import send_now
    from insurance_monitor.pipeline.books import open_book

    settings = open_book(book).settings
    reached = send_now(
        settings.alerts.urls_from,
        f"{settings.name}: test message",
        "Messages about this book will arrive here.",
    )
    for label, delivered in reached.items():
        say(
            f"{label}: {'delivered' if delivered else 'NOT delivered. Check its address, host and credentials.'}"
        )
    raise typer.Exit(not all(reached.values()))
