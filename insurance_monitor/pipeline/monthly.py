"""A whole monthly run, or a backfill of many, in one process."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date

from insurance_monitor.alerts.delivery import deliver_outbox, destinations, has_destinations
from insurance_monitor.errors import InputError, MonitorError
from insurance_monitor.periods import month_ends
from insurance_monitor.pipeline.books import OpenBook, Progress, silently
from insurance_monitor.pipeline.record import record_run
from insurance_monitor.pipeline.run import Document, Run
from insurance_monitor.pipeline.start import start_run
from insurance_monitor.pipeline.steps import STEPS, take_step
from insurance_monitor.pipeline.summary import summarise
from insurance_monitor.store.store import Store


def run_month(book: OpenBook, as_of: date, progress: Progress = silently, *, notify: bool = True) -> Document:
    """Runs one month, knowing only what was known on ``as_of``, and returns its summary."""
    variable = book.settings.alerts.urls_from
    if notify and has_destinations(variable):
        destinations(variable)  # a mistyped URL stops the run before it starts
    with book.store.lock("run"), failures_on_record(book.store, as_of):
        progress("Reading and validating the data")
        run = start_run(book, as_of)
        if isinstance(run, Run):
            for name, step in STEPS.items():
                if not run.blocked:
                    progress(step.doing)
                take_step(run, name)
            progress("Writing the report and the audit trail")
            run = record_run(run, notify=notify)
        else:
            progress("These inputs have been run already, so that result stands")
    waiting = deliver_outbox(book.store, variable) if notify else 0
    if waiting:
        progress(
            f"{waiting} undelivered message(s) wait in the outbox. `alerts deliver` or the next run tries again."
        )
    return summarise(book.store, run)


def backfill(book: OpenBook, first: date, last: date, progress: Progress = silently) -> Iterator[Document]:
    """One run a month end, in order, sending no messages."""
    if not (months := month_ends(first, last)):
        raise InputError(f"No month ends between {first} and {last}. --from must come before --to.")
    for number, as_of in enumerate(months, start=1):
        progress(f"Running {as_of} ({number} of {len(months)})")
        yield run_month(book, as_of, notify=False)


@contextmanager
def failures_on_record(store: Store, as_of: date, actor: str | None = None) -> Iterator[None]:
    """Only the kind of failure is recorded, because its message may quote a policyholder's row."""
    try:
        yield
    except Exception as error:
        with suppress(MonitorError, OSError), store.write(actor) as ledger:
            ledger.append("run_failed", as_of=as_of, cause=type(error).__name__)
        raise
