"""Kills runs at random points, and times verification of a long ledger, on both databases.

Usage: python -m benchmarks.audit_faults [KILLS]
"""

import random
import sys
import tempfile
import time
from pathlib import Path

from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.pipeline.monthly import run_month
from tests.audit import faults
from tests.books import YEAR_END, make_book
from tests.postgres import Postgres

EVENTS = 100_000


def kills(scratch, settings, count):
    """Half fall anywhere in the run. The rest fall in its last step, and of those half in its transaction."""
    digest = run_month(faults.book_with_a_calibration(scratch / "whole", settings()), YEAR_END)[
        "result_digest"
    ]
    chance, recorded = random.Random(0), 0
    for number in range(count):
        book = faults.book_with_a_calibration(scratch / str(number), settings())
        if number % 4 == 3:
            faults.kill_in_the_transaction(book)
        else:
            faults.kill_after(
                book,
                *(
                    (faults.LAST_STEP, chance.uniform(0, 1.5))
                    if number % 2
                    else ("Reading", chance.uniform(0, 4))
                ),
            )
        recorded += faults.state_after_fault(book)
        faults.assert_recovers(book, digest)
    return f"{count} of {count} ({recorded} killed after the commit)"


def long_ledger(scratch, settings):
    store = make_book(scratch / "long", settings()).store
    for _ in range(EVENTS // 100):
        with store.write() as ledger:
            for _ in range(100):
                ledger.append("run_failed", as_of=YEAR_END, cause="Benchmark")
    started = time.perf_counter()
    assert verify_store(store).entries == EVENTS + 1
    return f"{time.perf_counter() - started:.1f} s"


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 25
    print(f"| Database | Killed runs that recovered | Verifying {EVENTS:,} events |\n|---|---|---|")
    with Postgres() as server:
        for name, settings in (
            ("SQLite", str),
            ("PostgreSQL", lambda: f'[store]\ndatabase = "{server.new_database()}"\n'),
        ):
            with tempfile.TemporaryDirectory() as scratch:
                print(
                    f"| {name} | {kills(Path(scratch), settings, count)} | {long_ledger(Path(scratch), settings)} |",
                    flush=True,
                )
