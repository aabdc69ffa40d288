"""A book's store as one of its perils sees it."""

from collections.abc import Iterator
from contextlib import contextmanager

from insurance_monitor.config.section import suggest
from insurance_monitor.errors import InputError
from insurance_monitor.store.ledger import Ledger
from insurance_monitor.store.records import Records
from insurance_monitor.store.store import Store


class PerilStore(Store):
    """The same files and ledger, with every transaction about one peril."""

    def __init__(self, store: Store, peril: str) -> None:
        vars(self).update(vars(store))
        self.peril = peril

    @contextmanager
    def read(self) -> Iterator[Records]:
        with super().read() as records, records.about(self.peril):
            yield records

    @contextmanager
    def write(self, actor: str | None = None, **options: bool) -> Iterator[Ledger]:
        with super().write(actor, **options) as ledger, ledger.about(self.peril):
            yield ledger


def store_of(store: Store, peril: str | None) -> Store:
    return PerilStore(store, peril) if peril else store


def chosen_peril(perils: list[str | None], peril: str | None) -> str | None:
    """Checks what ``--peril`` says against the perils that a book has."""
    named = [each for each in perils if each]
    if peril and not named:
        raise InputError("This book has no perils. Leave out --peril.")
    if named and not peril:
        raise InputError(f"This book has perils. Name one with --peril: {', '.join(named)}.")
    if peril and peril not in named:
        raise InputError(f"This book has no peril called '{peril}'. {suggest(peril, named)}")
    return peril


def store_of_chosen(store: Store, peril: str | None) -> Store:
    """For a command that acts on one peril of those on the record."""
    with store.read() as records:
        return store_of(store, chosen_peril(records.perils(), peril))
