"""Sends the outbox through Apprise. URLs come from the environment and are never stored or logged."""

import logging
import os
from copy import copy
from typing import Any, NamedTuple

from insurance_monitor.documents import sha256
from insurance_monitor.errors import ConfigError
from insurance_monitor.store.store import Store


def has_destinations(variable: str) -> bool:
    return bool(os.environ.get(variable, "").strip())


class Destination(NamedTuple):
    """One recipient. Neither its ``name`` on the ledger nor its ``label`` in messages gives anything away."""

    name: str
    label: str
    service: Any

    def send(self, title: str, body: str) -> bool:
        import apprise

        return bool(apprise.Apprise([self.service]).notify(title=title, body=body, body_format="text"))


def destinations(variable: str) -> list[Destination]:
    import apprise

    logging.getLogger("apprise").disabled = True  # its warnings quote URLs
    found = []
    for position, url in enumerate(os.environ.get(variable, "").split(), start=1):
        if not (service := apprise.Apprise.instantiate(url)):
            raise ConfigError(
                f"URL {position} in {variable} is not one that Apprise knows. See the alerts page of the manual."
            )
        recipients = _one_for_each_recipient(service)
        for number, each in enumerate(recipients, start=1):
            label = f"URL {position}" + f", recipient {number}" * (len(recipients) > 1)
            found.append(
                Destination(f"{position}-{sha256(each.url(privacy=True).encode())[:6]}", label, each)
            )
    return found


def _one_for_each_recipient(service: Any) -> list[Any]:
    """Apprise gives one answer for a whole URL, so a retry for one recipient would go to all of them."""
    if not hasattr(service, "smtp_host"):
        return [service]
    copied = [(False, address) for address in sorted(service.cc) + sorted(service.bcc)]
    alone = []
    for target in {target[1]: target for target in [*service.targets, *copied]}.values():
        alone.append(each := copy(service))
        each.targets, each.cc, each.bcc = [target], set(), set()
    return alone or [service]


def send_now(variable: str, title: str, body: str) -> dict[str, bool]:
    """Sends past the outbox, for a test or when the store itself may be what failed."""
    if not has_destinations(variable):
        raise ConfigError(f"{variable} is not set. Put one or more Apprise URLs in it, separated by spaces.")
    return {each.label: each.send(title, body) for each in destinations(variable)}


def deliver_outbox(
    store: Store, variable: str, actor: str | None = None, dashboard: str | None = None
) -> list[str]:
    """Sends each waiting message to the recipients that lack it. Says why each that still waits does."""
    with store.lock("outbox"):
        with store.read() as records:
            waiting = [(row, records.checkpoints(row["sequence"])[0]) for row in records.waiting_messages()]
        recipients = destinations(variable) if waiting else []
        if not recipients:
            return [f"“{message['title']}” waits, because {variable} is not set." for message, _ in waiting]
        failures, link = [], f"\nDashboard: {dashboard}" if dashboard else ""
        for message, checkpoint in waiting:
            body = f"{message['body']}{link}\n\nKeep this checkpoint of the audit trail:\n{checkpoint.to_bytes().decode()}"
            due = [each for each in recipients if each.name not in message["delivered_to"]]
            missed = [each for each in due if not each.send(message["title"], body)]
            if missed:
                failures.append(
                    f"“{message['title']}” did not reach {'; '.join(each.label for each in missed)}."
                )
            with store.write(actor) as ledger:
                ledger.append(
                    "delivery_failed" if missed else "message_delivered",
                    message=message["sequence"],
                    attempts=message["attempts"] + 1,
                    delivered_to=message["delivered_to"] + [each.name for each in due if each not in missed],
                    missed=[each.label for each in missed],
                )
        return failures
