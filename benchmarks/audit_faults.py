"""Do runs that are killed at random points recover, and how long does a long ledger take to verify?"""

import random
import tempfile
from pathlib import Path

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.timing import timed
from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.pipeline.monthly import run_month
from rigs import faults
from rigs.books import YEAR_END, make_book
from rigs.postgres import Postgres

FAULTS = {
    "Database": TEXT,
    "Runs killed": "d",
    "Recovered": "d",
    "Events": ",d",
    "Seconds to verify them": ".1f",
}


def recoveries(scratch, settings, kills, digest):
    """Half fall anywhere in the run. The rest fall in its last step, and of those half in its transaction."""
    chance = random.Random(0)
    for number in range(kills):
        book = faults.book_with_a_calibration(scratch / str(number), settings())
        if number % 4 == 3:
            faults.kill_in_the_transaction(book)
        elif number % 2:
            faults.kill_after(book, faults.LAST_STEP, chance.uniform(0, 1.5))
        else:
            faults.kill_after(book, "Reading", chance.uniform(0, 4))
        # These assert, since one run that does not recover is a bug and not a figure.
        faults.state_after_fault(book)
        faults.assert_recovers(book, digest)
    return kills


def seconds_to_verify(scratch, settings, events):
    store = make_book(scratch / "long", settings()).store
    for _ in range(events // 100):
        with store.write() as ledger:
            for _ in range(100):
                ledger.append("run_failed", as_of=YEAR_END, cause="Benchmark")
    verdict, seconds, _ = timed(lambda: verify_store(store))
    assert verdict.entries == events + 1
    return seconds


def measure(settings, kills, events):
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        whole = run_month(faults.book_with_a_calibration(scratch / "whole", settings()), YEAR_END)
        recovered = recoveries(scratch, settings, kills, whole["result_digest"])
        return kills, recovered, events, seconds_to_verify(scratch, settings, events)


def run(smoke: bool) -> list[Table]:
    sizes = (1, 100) if smoke else (25, 100_000)
    with Postgres() as server:
        databases = {} if smoke else {"SQLite": lambda: ""}
        databases["PostgreSQL"] = lambda: f'[store]\ndatabase = "{server.new_database()}"\n'
        return [Table("faults", FAULTS, [[name, *measure(each, *sizes)] for name, each in databases.items()])]
