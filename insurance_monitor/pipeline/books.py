"""A book file, with the models, data and store that it points to."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from typing import Any

import polars as pl

from insurance_monitor.config.book import BookSettings, PerilsSettings, load_book
from insurance_monitor.documents import sha256
from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.experience import Experience
from insurance_monitor.features import Kind
from insurance_monitor.intake.outliers import describe
from insurance_monitor.intake.perils import PerilPulls, Request, pull_perils
from insurance_monitor.intake.pull import Pull, pull_book
from insurance_monitor.intake.row_validation import ROWS_OF
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.locations import Location, locate
from insurance_monitor.models.files import PricingModel, load_model
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.models.predictions import model_inputs
from insurance_monitor.models.versions import Version, declared_versions
from insurance_monitor.periods import month_end
from insurance_monitor.store.perils import chosen_peril, store_of
from insurance_monitor.store.store import Store
from insurance_monitor.store.urls import redact

Progress = Callable[[str], None]


def silently(_: str) -> None:
    """Progress for callers that want none."""


@dataclass(frozen=True)
class OpenBook:
    """An ``unfitted`` book is read without its model files, which need not exist. ``stored_files`` replace them.

    One ``peril`` of a larger book is a book too, with that peril's settings and its part of the store.
    """

    path: Location
    settings: BookSettings
    unfitted: bool = False
    stored_files: dict[str, bytes] | None = None
    peril: str | None = None

    @property
    def folder(self) -> Location:
        return self.path.parent

    @cached_property
    def store(self) -> Store:
        return store_of(Store(self.settings, self.folder, create=True), self.peril)

    @cached_property
    def model_files(self) -> dict[str, bytes]:
        if self.stored_files is not None:
            return self.stored_files
        paths = {name: locate(name, self.folder) for model in self.settings.models for name in model.files}
        if absent := [path for path in paths.values() if not path.is_file()]:
            raise ConfigError(
                f"There is no model at {absent[0]}. Correct [model], or fit one with `train {self.path}`."
            )
        return {name: path.read_bytes() for name, path in paths.items()}

    @cached_property
    def models(self) -> dict[str, PricingModel]:
        return {} if self.unfitted else load_models(self.settings, self.model_files)

    def as_at(self, day: date) -> "OpenBook":
        """Without the models that came into force later."""
        settings = self.settings.as_at(day)
        return self if settings == self.settings else self.with_settings(settings)

    def with_settings(
        self, settings: BookSettings, stored_files: dict[str, bytes] | None = None
    ) -> "OpenBook":
        book = replace(self, settings=settings, stored_files=stored_files)
        if "store" in vars(self):  # one connection serves a whole backfill
            vars(book)["store"] = self.store
        return book

    def model_history(self, snapshot: Snapshot) -> ModelHistory:
        """As the book file declares it, without the edits that a store has noticed."""
        files = {} if self.unfitted else {name: sha256(each) for name, each in self.model_files.items()}
        return history_of(snapshot, self.settings, declared_versions(self.settings, files), self.models)

    @property
    def recorded_settings(self) -> dict[str, Any]:
        """The settings as the ledger keeps them: whole, but for passwords."""
        document = self.settings.model_dump(mode="json")
        for section in ("policies", "claims", "store"):
            if document[section] and document[section]["database"]:
                document[section]["database"] = redact(document[section]["database"])
        return document

    def pull(
        self,
        as_of: date,
        cache: Location | None = None,
        earlier: Callable[[], Snapshot | None] = lambda: None,
    ) -> Pull:
        if self.peril:
            pulled = pull_together({self.peril: self}, as_of, cache, lambda _: earlier())
            return pulled.pulls[self.peril]
        pull = pull_book(self.settings, self.folder, as_of, self.features, cache, earlier)
        self.refuse_doubtful_levels(pull.snapshot)
        return pull

    @property
    def features(self) -> dict[str, Kind]:
        """Those that the book lists and those that its model files take, and how to read each."""
        return model_inputs(dict.fromkeys(self.settings.policies.features, "either"), self.models.values())

    def refuse_doubtful_levels(self, snapshot: Snapshot) -> None:
        for model in self.models.values():
            model.refuse_doubtful_levels(snapshot.features, snapshot.policies)

    def experience(self, as_of: date | None = None) -> Experience:
        """The book as it stood on a date, by default the last in its data. Nothing is stored.

        Every cover has the predictions of the model then in force.
        """
        return self.priced(as_of)[0]

    def priced(self, as_of: date | None = None) -> tuple[Experience, ModelHistory]:
        book = self.as_at(as_of or date.today())
        pull = book.pull(as_of or date.today())
        # Outside a monthly run, no suite stops the work when too much is set aside.
        for account in pull.reconciliations:
            if account.set_aside.height > self.settings.checks.max_set_aside * account.read:
                raise InputError(
                    f"{account.set_aside.height:,} of {account.read:,} {ROWS_OF[account.table]} cannot be used "
                    f"({account.reasons()[0]['reason']}), which is over [checks] max_set_aside. `check` lists them."
                )
        accepted = max(self.settings.checks.accepted_months, default="")
        if pull.outliers.height and (last := str(pull.outliers["known"].max())[:7]) > accepted:
            raise InputError(
                f"{describe(pull.outliers)} Mend the amount at the source or, if it is right, add {last} or a "
                "later month to [checks.accepted_months]."
            )
        snapshot = pull.snapshot
        history = book.model_history(snapshot)
        experience = snapshot.experience(history.predictions())
        if as_of or snapshot.positions.is_empty():
            return experience, history
        last = snapshot.positions.select(pl.max("valuation_date")).item()
        end_of_data = month_end(last) if snapshot.dated else date(last.year, 12, 31)
        return experience.rewind(min(end_of_data, snapshot.cut_off)), history


@dataclass(frozen=True)
class OpenPerils:
    """A book file with perils. ``perils`` has each as a book of its own."""

    path: Location
    settings: PerilsSettings

    @property
    def folder(self) -> Location:
        return self.path.parent

    @cached_property
    def store(self) -> Store:
        return Store(self.settings, self.folder, create=True)

    @cached_property
    def perils(self) -> dict[str, OpenBook]:
        return {name: OpenBook(self.path, own, peril=name) for name, own in self.settings.perils.items()}


def open_book(path: Location | str) -> OpenBook | OpenPerils:
    path = locate(path)
    path = path / "monitor.toml" if path.is_dir() else path
    settings = load_book(path)
    if isinstance(settings, PerilsSettings):
        return OpenPerils(path.absolute(), settings)
    return OpenBook(path.absolute(), settings)


def books_of(book: OpenBook | OpenPerils, peril: str | None = None) -> list[OpenBook]:
    """Each peril as a book, or just the one that is named. A book without perils is its own."""
    books = list(book.perils.values()) if isinstance(book, OpenPerils) else [book]
    return [one_peril(book, peril)] if peril else books


def one_peril(book: OpenBook | OpenPerils, peril: str | None) -> OpenBook:
    """For what cannot be done on several perils at once."""
    books = {each.peril: each for each in books_of(book)}
    return books[chosen_peril(list(books), peril)]


def pull_together(
    perils: Mapping[str, OpenBook],
    as_of: date,
    cache: Location | None = None,
    earlier: Callable[[str], Snapshot | None] = lambda _: None,
) -> PerilPulls:
    """Reads each table once. It is an error only if no peril can be read."""
    requests = {
        peril: Request(book.settings, book.features, partial(earlier, peril))
        for peril, book in perils.items()
    }
    pulled = pull_perils(requests, next(iter(perils.values())).folder, as_of, cache)
    for peril, pull in list(pulled.pulls.items()):
        with pulled.sparing_the_others(peril):
            perils[peril].refuse_doubtful_levels(pull.snapshot)
    if not pulled.pulls:
        raise next(iter(pulled.errors.values()))
    return pulled


def load_models(settings: BookSettings, files: dict[str, bytes]) -> dict[str, PricingModel]:
    null_labels = {name: model.null_label for model in settings.models for name in model.files}
    return {name: load_model(name, content, null_labels[name]) for name, content in files.items()}


def history_of(
    snapshot: Snapshot,
    settings: BookSettings,
    versions: Sequence[Version],
    models: Mapping[str, PricingModel],
    retired: pl.DataFrame | None = None,
) -> ModelHistory:
    columns = {header: snapshot.policies[name] for name, header in settings.prediction_columns.items()}
    return ModelHistory(versions, snapshot.policies, snapshot.features, columns, models, retired)
