"""What does a first monthly run cost on a very long simulated book, and on a very wide one?"""

from benchmarks.runner.table import Table
from benchmarks.support.large_book import DECEMBER, book_file
from benchmarks.support.timing import seconds_and_megabytes
from rigs.books import COMMAND

RUNS = {"Policies": ",d", "Features": "d", "Seconds": ".1f", "Memory, MB": ",.0f"}


def run(smoke: bool) -> list[Table]:
    rows = []
    for policies, wide in [(5_000, True)] if smoke else [(50_000_000, False), (1_000_000, True)]:
        with book_file(policies, wide) as book:
            cost = seconds_and_megabytes(COMMAND, "run", book, "--as-of", DECEMBER)
        rows.append([policies, 200 if wide else 6, *cost])
    return [Table("runs", RUNS, rows)]
