import json
import resource
import signal

import pytest

from insurance_monitor.pipeline.books import open_book
from insurance_monitor.workflows.evidence import verify_trail
from rigs import faults
from rigs.books import make_book
from rigs.postgres import Postgres


@pytest.fixture
def uninterrupted(summaries):
    return summaries[1]["result_digest"]


def test_killing_a_run_loses_nothing(tmp_path, store_settings, uninterrupted):
    book = faults.book_with_a_calibration(tmp_path, store_settings)
    faults.kill_after(book, "Reading", 0.2)
    assert not faults.state_after_fault(book)
    faults.kill_in_the_transaction(book)
    faults.state_after_fault(book)
    faults.assert_recovers(book, uninterrupted)


def test_a_disk_that_takes_no_more_loses_nothing(tmp_path, store_settings, uninterrupted):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    book = faults.book_with_a_calibration(tmp_path, store_settings)
    with faults.start_run(book, preexec_fn=limit_file_size) as process:
        assert ("Cannot write" in process.communicate()[1], process.returncode) == (True, 2)
    assert not faults.state_after_fault(book)
    assert not list(book.store.folder.rglob("*.partial"))
    faults.assert_recovers(book, uninterrupted)


def test_the_database_stopping_mid_run_loses_nothing(tmp_path, uninterrupted):
    with Postgres() as server:
        book = faults.book_with_a_calibration(tmp_path, f'[store]\ndatabase = "{server.new_database()}"\n')
        with faults.start_run(book) as process:
            faults.wait_for(process, "Developing")
            server.stop()
            complaint = process.stderr.read()
        server.start()
        assert (process.returncode, "database failed" in complaint, "hunter2" in complaint) == (
            2,
            True,
            False,
        )
        assert not faults.state_after_fault(book)
        faults.assert_recovers(book, uninterrupted)


def test_two_runs_of_one_book_at_once_give_one_result(tmp_path, store_settings, uninterrupted):
    book = faults.book_with_a_calibration(tmp_path, store_settings)
    outputs = [
        json.loads(process.communicate()[0]) for process in (faults.start_run(book), faults.start_run(book))
    ]
    assert [(each["result_digest"], each["version"]) for each in outputs] == [(uninterrupted, 1)] * 2
    assert faults.state_after_fault(book)


@pytest.mark.e2e
def test_eight_books_start_together_on_one_empty_database(tmp_path, store_settings):
    text = make_book(tmp_path, store_settings).path.read_text()
    paths = [tmp_path / f"{n}.toml" for n in range(8)]
    for path in paths:
        path.write_text(text.replace('name = "motor"', f'name = "book{path.stem}"'))
    running = [faults.start_run(open_book(path)) for path in paths]
    assert len({json.loads(process.communicate()[0])["result_digest"] for process in running}) == 1
    assert {verify_trail(path).status for path in paths} == {"consistent"}
