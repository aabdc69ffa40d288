"""Forecasts the total cost of a file of covers, or of renewing the book, from its latest run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from insurance_monitor.errors import InputError, StoreError, TooLittleDataError
from insurance_monitor.forecasting.covers import given
from insurance_monitor.forecasting.results import Forecast
from insurance_monitor.forecasting.total import Peril, forecast
from insurance_monitor.indication.relativities import features_rated
from insurance_monitor.pipeline.books import OpenBook, OpenPerils, books_of
from insurance_monitor.pipeline.outlook import to_renew
from insurance_monitor.pipeline.run import Run, Work
from insurance_monitor.results.reading import read_inputs, read_result
from insurance_monitor.store.perils import store_of
from insurance_monitor.store.store import Store
from insurance_monitor.workflows.quotes import Quotes


@dataclass(frozen=True)
class BookForecast:
    """``as_of`` is that of the run that it rests on. With perils, it is the earliest of theirs."""

    as_of: date
    forecast: Forecast
    notes: list[str]


def forecast_book(
    book: OpenBook | OpenPerils,
    covers: Path | None = None,
    level: float = 0.9,
    peril: str | None = None,
    spelling: Mapping[str, object] | None = None,
) -> BookForecast:
    """``spelling`` overrides the book's, for the file of ``covers``."""
    perils: dict[str, Peril] = {}
    notes: list[str] = []
    for own in books_of(book, peril):
        run = _latest_run(own)
        view = to_renew(run.figures)
        if covers:
            quotes, drift = Quotes(own, run, covers, spelling or {}), run.figures.drift
            quotes.price("cost", {}, features_rated(part.conditions for part in drift.parts if part.rated))
            if quotes.priced.is_empty():
                raise InputError(f"{covers.name} has no rows. Leave it out to forecast the book's renewal.")
            cost = (quotes.priced["cost"] * quotes.priced["exposure"]).to_numpy()
            brief = given(cost, quotes.features, quotes.terms(), drift, view.as_of)
            view = replace(view, covers=replace(brief, premium=quotes.premium()))
            notes += quotes.notes + quotes.extract.notes
            if brief.first_month < -1:
                notes.append(
                    f"Some covers began before {view.as_of}. Their whole term is forecast, at today's level and trend."
                )
        perils[own.peril or ""] = view
    dates = sorted({each.as_of for each in perils.values()})
    if dates[1:]:
        notes.append(f"The perils' latest completed runs differ. The earliest is that of {dates[0]}.")
    return BookForecast(dates[0], forecast(perils, level), list(dict.fromkeys(notes)))


def _latest_run(book: OpenBook) -> Run:
    store, whose = (
        store_of(Store(book.settings, book.folder), book.peril),
        f" of {book.peril}" * bool(book.peril),
    )
    with store.read() as records:
        runs, lost = records.current_runs(completed=True), store.lost_files(records)
    if not runs or lost & {runs[-1]["inputs"], runs[-1]["result"]}:
        raise StoreError(
            f"A forecast rests on the latest completed run{whose}, and there is none. Complete a `run`."
        )
    result = read_result(store.objects, runs[-1]["result"])
    if not result.figures.outlook:
        raise TooLittleDataError(
            f"The run{whose} of {result.as_of} has no forecast. That needs a model of cost or severity, amounts that can "
            "be developed, covers in force, and a run by release 0.2.0 or later."
        )
    return Run(store, Work(read_inputs(store.objects, runs[-1]["inputs"]), result.figures))
