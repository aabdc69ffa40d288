"""How do a monthly run's time and memory compare with the same job glued from peer libraries?"""

import shutil
import sys

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.large_book import DECEMBER, NOVEMBER, book_file
from benchmarks.support.timing import seconds_and_megabytes
from rigs.absent import need_libraries
from rigs.books import COMMAND, cli

JOBS = {"Policies": ",d", "Job": TEXT, "Seconds": ".1f", "Memory, MB": ",.0f"}


def measure(policies, smoke):
    with book_file(policies) as book:
        december = COMMAND, "run", book, "--as-of", DECEMBER
        yield "Peers", seconds_and_megabytes(sys.executable, "-m", "benchmarks.support.peer_job", book.parent)
        yield "`run`, empty store", seconds_and_megabytes(*december)
        if not smoke:
            shutil.rmtree(book.with_name("store"))
            cli("run", book, "--as-of", NOVEMBER)
            yield "`run`, the next month", seconds_and_megabytes(*december)


def run(smoke: bool) -> list[Table]:
    need_libraries("chainladder", "insurance_conformal", "insurance_cv", "insurance_monitoring")
    sizes = [10_000] if smoke else [1_000_000, 10_000_000]
    return [Table("jobs", JOBS, [[size, job, *cost] for size in sizes for job, cost in measure(size, smoke)])]
