"""How long do the dashboard's pages take to make, for a hundred simulated books with five years of runs each?"""

import shutil
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.timing import timed
from insurance_monitor.dashboard import pages
from insurance_monitor.periods import month_end
from insurance_monitor.simulation import Scenario, simulate
from insurance_monitor.store.locating import open_store
from insurance_monitor.workflows.evidence import export_pack
from rigs.books import cli, make_book

LAST = date(2026, 12, 31)
PAGES = {"Page": TEXT, "First view, seconds": ".2f", "Second view, seconds": ".2f"}


def run(smoke: bool) -> list[Table]:
    count, months = (2, 1) if smoke else (100, 60)
    simulated = simulate(Scenario(3_000, 2020, 7, frequency=0.3, tail="short"), seed=3)
    with TemporaryDirectory() as scratch:
        path = make_book(Path(scratch, "0"), book=simulated).path
        cli("backfill", path, "--from", month_end(LAST, 1 - months), "--to", LAST)
        books = {
            str(n): shutil.copytree(path.parent, Path(scratch, f"copy {n}")) / path.name for n in range(count)
        }
        views = {
            "The list of books": lambda: pages.all_books(books),
            "One book": lambda: pages.one_book(open_store(path)),
            "Its audit log, verified in full": lambda: pages.audit_log(
                open_store(path), "", "", None, None, None
            ),
            "Its pack, for every month": lambda: export_pack(open_store(path)),
        }
        rows = [[name, timed(view).seconds, timed(view).seconds] for name, view in views.items()]
    return [Table("pages", PAGES, rows)]
