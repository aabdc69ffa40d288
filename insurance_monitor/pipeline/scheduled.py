"""The monthly run a step at a time, for a scheduler that passes only run ids between its tasks."""

from datetime import date

from insurance_monitor.buckets import BucketError
from insurance_monitor.errors import MissingFileError, MonitorError, SourceDownError
from insurance_monitor.governance.alerts.delivery import deliver_outbox
from insurance_monitor.intake.profile import Profile
from insurance_monitor.intake.pull import Pull
from insurance_monitor.locations import Location
from insurance_monitor.pipeline.books import OpenBook, OpenPerils, open_book, pull_together, silently
from insurance_monitor.pipeline.libraries import one_blas_thread
from insurance_monitor.pipeline.monthly import failures_on_record, files_named, open_to_run, run_to_record
from insurance_monitor.pipeline.perils import PerilsRun, resume
from insurance_monitor.pipeline.record import record_run
from insurance_monitor.pipeline.run import Run
from insurance_monitor.pipeline.start import start_run
from insurance_monitor.pipeline.steps import take_step
from insurance_monitor.pipeline.summary import Summary, summarise
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.records import Row
from insurance_monitor.store.store import Store

LATE = (MissingFileError, SourceDownError)


def data_has_arrived(path: Location, as_of: date) -> bool:
    """False while a file is missing, a database is down or the month's claims are short. A broken file is not late."""
    try:
        pulls = _pulls(open_book(path), as_of)
    except LATE:
        return False
    except BucketError:  # says nothing of the data, so the task is tried again
        raise
    except MonitorError:
        return True
    return all(_is_whole(Profile(pull)) for pull in pulls)


def _pulls(book: OpenBook | OpenPerils, as_of: date) -> list[Pull]:
    if isinstance(book, OpenBook):
        return [book.pull(as_of)]
    pulled = pull_together(book.perils, as_of)
    if late := [error for error in pulled.errors.values() if isinstance(error, LATE)]:
        raise late[0]
    return list(pulled.pulls.values())


def _is_whole(profile: Profile) -> bool:
    days, longest = profile.silence() or (0, 0)
    return days <= longest and profile.volumes["claims"][-1] >= profile.fewest_rows("claims")


def begin(path: Location, as_of: date, actor: str, log: str | None = None) -> str:
    book = open_to_run(path, as_of, actor, log)
    with book.store.lock("run"), failures_on_record(book.store, as_of, actor, log, files_named(book)):
        run = start_run(book, as_of, actor)
        if isinstance(run, dict):
            return run["run_id"]
        run.save()
        return run.id


def advance(path: Location, run_id: str, step: str, actor: str, log: str | None = None) -> None:
    if not isinstance(run := _find(store := open_store(path), run_id), dict):
        with failures_on_record(store, run.as_of, actor, log), one_blas_thread():
            take_step(run, step)
            run.save()


def finish(
    path: Location,
    run_id: str,
    actor: str,
    *,
    notify: bool,
    dashboard: str | None = None,
    log: str | None = None,
) -> Summary:
    """A run that has been overtaken is done afresh, so the newest data always has the last word."""
    as_of = date.fromisoformat(run_id[:10])
    book = open_to_run(path, as_of, actor, log)
    with book.store.lock("run"), failures_on_record(book.store, as_of, actor, log, files_named(book)):
        if not isinstance(run := _find(book.store, run_id), dict):
            recorded = record_run(run, notify=notify, actor=actor)
            run = recorded or run_to_record(book, as_of, silently, notify=notify, actor=actor)
    if notify:
        deliver_outbox(book.store, book.settings.alerts.urls_from, actor, dashboard)
    return summarise(book.store, run)


def _find(store: Store, run_id: str) -> Run | PerilsRun | Row:
    with store.read() as records:
        return records.run(run_id) if records.has_run(run_id) else resume(store, run_id)
