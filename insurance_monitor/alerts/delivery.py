"""Sends the outbox through Apprise. URLs come from the environment and are never stored or logged."""

import logging
import os
from typing import Any

from insurance_monitor.errors import ConfigError
from insurance_monitor.store.documents import sha256
from insurance_monitor.store.store import Store


def has_destinations(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())


def destinations(variable: str) -> dict[str, Any]:
    """A notifier for each URL, under a name that gives nothing of it away."""
    import apprise

    logging.getLogger("apprise").disabled = True  # its warnings quote URLs
    found = {}
    for position, url in enumerate(os.environ.get(variable, "").split(), start=1):
        notifier = apprise.Apprise()
        if not notifier.add(url):
            raise ConfigError(
                f"URL {position} in {variable} is not one that Apprise knows. See the alerts page of the manual."
            )
        found[f"{position}-{sha256(notifier[0].url(privacy=True).encode())[:6]}"] = notifier
    return found


def _send(notifier: Any, title: str, body: str) -> bool:
    return bool(notifier.notify(title=title, body=body, body_format="text"))


def send_now(variable: str, title: str, body: str) -> list[bool]:
    """Sends past the outbox, for a test or when the store itself may be what failed."""
    if not has_destinations(variable):
        raise ConfigError(f"{variable} is not set. Put one or more Apprise URLs in it, separated by spaces.")
    return [_send(notifier, title, body) for notifier in destinations(variable).values()]


def deliver_outbox(store: Store, variable: str, actor: str | None = None) -> int:
    """Sends each waiting message to the destinations that lack it. Returns how many still wait."""
    with store.lock("outbox"):
        with store.read() as records:
            waiting = [(row, records.checkpoints(row["sequence"])[0]) for row in records.waiting_messages()]
        notifiers = destinations(variable) if waiting else {}
        if not notifiers:
            return len(waiting)
        undelivered = 0
        for message, checkpoint in waiting:
            body = f"{message['body']}\n\nKeep this checkpoint of the audit trail:\n{checkpoint.to_bytes().decode()}"
            due = [name for name in notifiers if name not in message["delivered_to"]]
            reached = [name for name in due if _send(notifiers[name], message["title"], body)]
            undelivered += reached != due
            with store.write(actor) as ledger:
                ledger.append(
                    "message_delivered" if reached == due else "delivery_failed",
                    message=message["sequence"],
                    attempts=message["attempts"] + 1,
                    delivered_to=message["delivered_to"] + reached,
                )
        return undelivered
