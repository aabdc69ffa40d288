"""How long does `challenge` take as a whole process, with every arm and tuning?

The book is the one that release 0.1.0 was timed on: seven years of a long tail, in which a segment's frequency
rose by half 18 months ago.
"""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.runner.table import Table
from benchmarks.support.large_book import DECEMBER
from benchmarks.support.timing import seconds_and_megabytes
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.workflows.demo import write_book
from rigs.books import COMMAND

COLUMNS = {"Policies a year": ",d", "Seconds": ".0f", "Peak memory, MB": ",.0f"}


def run(smoke: bool) -> list[Table]:
    policies, options = (1_000, ["--minutes", 0]) if smoke else (100_000, [])
    scenario = Scenario(policies, 2019, 7, tail="long", drifts=(Drift("segment", date(2024, 7, 1), 1.5),))
    with TemporaryDirectory() as folder:
        book = write_book(simulate(scenario, seed=300), Path(folder))
        measured = seconds_and_megabytes(COMMAND, "challenge", book, "--as-of", DECEMBER, *options)
    return [Table("command", COLUMNS, [[policies, *measured]])]
