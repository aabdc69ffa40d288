"""A whole monthly run, or a backfill of many, in one process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import PurePath

from insurance_monitor.errors import ConfigError, InputError, MonitorError
from insurance_monitor.governance.alerts.delivery import deliver_outbox, destinations, has_destinations
from insurance_monitor.locations import Location
from insurance_monitor.periods import month_ends
from insurance_monitor.pipeline.books import OpenBook, OpenPerils, Progress, books_of, open_book, silently
from insurance_monitor.pipeline.record import record_run
from insurance_monitor.pipeline.start import start_run
from insurance_monitor.pipeline.steps import take_steps
from insurance_monitor.pipeline.summary import Summary, summarise
from insurance_monitor.store.locating import store_of_broken_book
from insurance_monitor.store.records import Row
from insurance_monitor.store.store import Store


def run_month(
    book: OpenBook | OpenPerils, as_of: date, progress: Progress = silently, *, notify: bool = True
) -> Summary:
    """Runs one month, knowing only what was known on ``as_of``, and returns its summary."""
    refuse_future(as_of)
    if isinstance(book, OpenBook) and book.peril:
        raise InputError("A book's perils are run together. Pass the whole book, as `open_book` returns it.")
    variable = book.settings.alerts.urls_from
    with failures_on_record(book.store, as_of, names=files_named(book)):
        if notify and has_destinations(variable):
            destinations(variable)  # a mistyped URL stops the run before it starts
        with book.store.lock("run"):
            run = run_to_record(book, as_of, progress, notify=notify)
    for failure in deliver_outbox(book.store, variable) if notify else []:
        progress(f"{failure} `alerts deliver` or the next run tries again.")
    return summarise(book.store, run)


def run_to_record(
    book: OpenBook | OpenPerils, as_of: date, progress: Progress, *, notify: bool, actor: str | None = None
) -> Row:
    """The caller holds the book's run lock. A decision taken meanwhile starts the run afresh."""
    while True:
        progress("Reading and validating the data")
        run = start_run(book, as_of, actor)
        if isinstance(run, dict):
            progress("These inputs have been run already, so that result stands")
            return run
        take_steps(run, progress)
        progress("Writing the report and the audit trail")
        if recorded := record_run(run, notify=notify, actor=actor):
            return recorded


def backfill(
    book: OpenBook | OpenPerils, first: date, last: date, progress: Progress = silently
) -> Iterator[Summary]:
    """One run a month end, in order, sending no messages."""
    if not (months := month_ends(first, last)):
        raise InputError(f"No month ends between {first} and {last}. --from must come before --to.")
    refuse_future(months[-1])
    for number, as_of in enumerate(months, start=1):
        progress(f"Running {as_of} ({number} of {len(months)})")
        yield run_month(book, as_of, notify=False)


def refuse_future(as_of: date) -> None:
    if as_of > date.today():
        raise InputError(
            f"{as_of} is after today, {date.today()}. A month can be run only once it has ended."
        )


def open_to_run(
    path: Location, as_of: date, actor: str | None = None, log: str | None = None
) -> OpenBook | OpenPerils:
    """A book file that cannot be read is a failed run too, wherever its store can still be found."""
    refuse_future(as_of)
    try:
        return open_book(path)
    except ConfigError as error:
        with suppress(MonitorError, OSError):
            _record_failure(store_of_broken_book(path), as_of, error, actor, log, [path.name])
        raise


def files_named(book: OpenBook | OpenPerils) -> list[str]:
    """The sources and model files as the book file spells them, which are safe to put on the ledger."""
    names = []
    for own in books_of(book):
        names += [each.source for each in (own.settings.policies, own.settings.claims) if each]
        names += [name for model in own.settings.models for name in model.files]
    return [name for name in names if PurePath(name).suffix]


@contextmanager
def failures_on_record(
    store: Store, as_of: date, actor: str | None = None, log: str | None = None, names: Sequence[str] = ()
) -> Iterator[None]:
    """``log`` is the task's page within Airflow, and ``names`` are the files that the entry may blame."""
    try:
        yield
    except Exception as error:
        with suppress(MonitorError, OSError):
            _record_failure(store, as_of, error, actor, log, names)
        raise


def _record_failure(
    store: Store, as_of: date, error: Exception, actor: str | None, log: str | None, names: Sequence[str]
) -> None:
    """Never its message, which may quote a policyholder's row."""
    named = sorted({each for name in names if (each := PurePath(name).name) in str(error)})
    details = {key: value for key, value in (("log", log), ("named", named)) if value}
    with store.write(actor) as ledger:
        ledger.append("run_failed", as_of=as_of, cause=type(error).__name__, **details)
