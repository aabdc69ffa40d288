"""Reads a book's tables once into a snapshot for each peril."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import NamedTuple

from insurance_monitor.config.book import BookSettings
from insurance_monitor.config.tables import ClaimSource, PolicySource
from insurance_monitor.errors import InputError
from insurance_monitor.features import Kind
from insurance_monitor.intake.extract import Extract
from insurance_monitor.intake.pull import Pull, Reading, book_sources, plan_reading, with_claims
from insurance_monitor.intake.shared_policies import combined_kinds, read_shared_policies
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.intake.sources import open_tables
from insurance_monitor.intake.unassigned import unassigned_claims
from insurance_monitor.locations import Location
from insurance_monitor.results.inputs import Unassigned
from insurance_monitor.tabular.files import RawTable

Tables = dict[tuple[str | None, ...], list[RawTable] | InputError]


class Request(NamedTuple):
    """What `pull_book` takes, for one peril."""

    settings: BookSettings
    features: Mapping[str, Kind]
    earlier: Callable[[], Snapshot | None]


@dataclass
class PerilPulls:
    """Each peril is among the ``pulls`` or, if its data cannot be read, among the ``errors``."""

    pulls: dict[str, Pull] = field(default_factory=dict)
    errors: dict[str, InputError] = field(default_factory=dict)
    unassigned: list[Unassigned] = field(default_factory=list)

    @contextmanager
    def sparing_the_others(self, *perils: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.errors |= dict.fromkeys(perils, error)
            self.pulls = {name: pull for name, pull in self.pulls.items() if name not in perils}


def pull_perils(
    requests: Mapping[str, Request], folder: Location, as_of: date, cache: Location | None = None
) -> PerilPulls:
    books = {peril: request.settings for peril, request in requests.items()}
    opened, pulled, readings = _open_once(books, folder, as_of, cache), PerilPulls(), {}
    for peril, book in books.items():
        with pulled.sparing_the_others(peril):
            tables = {name: _unless_failed(opened[each.table]) for name, each in book_sources(book).items()}
            readings[peril] = plan_reading(book, tables, requests[peril].features, as_of)
    pulled.unassigned = list(_unassigned(books, readings))
    for group in _sharing_policies(requests, readings):
        with pulled.sparing_the_others(*group):
            read = read_shared_policies(
                {peril: books[peril] for peril in group},
                {peril: readings[peril].policies for peril in group},
                {peril: requests[peril].features for peril in group},
                readings[group[0]].cut_off,
            )
            for peril in group:
                with pulled.sparing_the_others(peril):
                    if isinstance(own := read[peril], InputError):
                        raise own
                    pull = with_claims(
                        books[peril],
                        readings[peril],
                        own.rows,
                        own.account,
                        requests[peril].earlier,
                        own.uncovered,
                    )
                    pulled.pulls[peril] = replace(pull, snapshot=replace(pull.snapshot, shared=own.shared))
    return pulled


def _open_once(
    books: Mapping[str, BookSettings], folder: Location, as_of: date, cache: Location | None
) -> Tables:
    """Each file apart, so that one that is missing spares the rest, and all queries in one transaction."""
    sources: dict[str, PolicySource | ClaimSource] = {}
    for number, book in enumerate(books.values(), start=1):
        for name, source in book_sources(book).items():
            if all(source.table != each.table for each in sources.values()):
                sources[f"{name}-{number}" if name in sources else name] = source
    queries = {name: source for name, source in sources.items() if source.database}
    opened: Tables = {}
    for together in (queries, *({name: source} for name, source in sources.items() if not source.database)):
        try:
            tables = open_tables(together, folder, as_of, cache)
            opened |= {source.table: tables[name] for name, source in together.items()}
        except InputError as error:
            opened |= {source.table: error for source in together.values()}
    return opened


def _unless_failed(opened: list[RawTable] | InputError) -> list[RawTable]:
    if isinstance(opened, InputError):
        raise opened
    return opened


def _sharing_policies(requests: Mapping[str, Request], readings: Mapping[str, Reading]) -> list[list[str]]:
    """Perils share policies if only their premium, predictions, features and expectations differ."""

    def basis(peril: str) -> object:
        own = {
            "features": True,
            "expectations": True,
            "suite": True,
            "premium_share": True,
            "columns": {"premium"},
        }
        return requests[peril].settings.policies.model_dump(exclude=own), readings[peril].cut_off  # type: ignore[arg-type]

    groups: list[list[str]] = []
    for peril in readings:
        for group in groups:
            kinds = combined_kinds(*(requests[each].features for each in (*group, peril)))
            if basis(group[0]) == basis(peril) and kinds is not None:
                group.append(peril)
                break
        else:
            groups.append([peril])
    return groups


def _unassigned(books: Mapping[str, BookSettings], readings: Mapping[str, Reading]) -> Iterator[Unassigned]:
    """For each claims table that has any. A peril that cannot be read leaves its table uncounted."""
    sources = {peril: book.claims for peril, book in books.items() if book.claims}
    for table in dict.fromkeys(source.table for source in sources.values()):
        perils = [peril for peril, source in sources.items() if source.table == table]
        if len(own := [readings[peril] for peril in perils if peril in readings]) == len(perils):
            fresh = [Extract("claims", each.claims.tables, each.claims.source) for each in own if each.claims]
            with suppress(InputError):  # the perils' own readings report it
                if (found := unassigned_claims(fresh, own[0].shape, own[0].cut_off)).claims:
                    yield found
