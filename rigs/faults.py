"""Ways to interrupt a run, shared with the benchmark that repeats them."""

import subprocess
import time
from datetime import date

from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.governance.in_force import in_force
from insurance_monitor.pipeline.monthly import run_month
from rigs.books import COMMAND, YEAR_END, make_book

NOVEMBER = date(2023, 11, 30)
LAST_STEP = "Writing the report"


def book_with_a_calibration(folder, store_settings):
    run_month(book := make_book(folder, store_settings), NOVEMBER)
    return book


def start_run(book, **options):
    command = [COMMAND, "run", book.path, "--as-of", str(YEAR_END), "--json"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_for(process, said):
    while said not in (line := process.stderr.readline()):
        assert line, f"the run ended without saying {said!r}"


def kill_after(book, said, seconds):
    with start_run(book) as process:
        wait_for(process, said)
        time.sleep(seconds)
        process.kill()


def kill_in_the_transaction(book):
    """The transaction opens once the run has stored its calibration, inputs and result."""
    with start_run(book) as process:
        wait_for(process, LAST_STEP)
        before = len(list(book.store.folder.glob("objects/*.json.gz")))
        while len(list(book.store.folder.glob("objects/*.json.gz"))) < before + 3 and process.poll() is None:
            time.sleep(0.001)
        time.sleep(0.02)
        process.kill()


def state_after_fault(book):
    """Whether the run got onto the record, given that it is there whole or not at all."""
    assert verify_store(book.store).status == "consistent"
    with book.store.read() as records:
        dates = [run["as_of"] for run in records.runs()]
        assert dates in ([str(NOVEMBER)], [str(NOVEMBER), str(YEAR_END)])
        assert in_force(records)["as_of"] == dates[-1]
    return len(dates) == 2


def assert_recovers(book, digest):
    summary = run_month(book, YEAR_END)
    assert (summary["result_digest"], summary["version"]) == (digest, 1)
    assert state_after_fault(book)
