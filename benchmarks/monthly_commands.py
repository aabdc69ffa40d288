"""How long does each command take as a whole process, on simulated books?"""

from benchmarks.runner.table import TEXT, Table
from benchmarks.support.large_book import DECEMBER, book_file
from benchmarks.support.timing import seconds_and_megabytes
from rigs.books import COMMAND
from rigs.postgres import Postgres

SECONDS = {"Seconds": TEXT} | dict.fromkeys(["20,000 policies", "1,000,000", "1,000,000, PostgreSQL"], ".1f")
STORE = {"Policies": ",d", "Store after the backfill, in extracts": ".1f"}


def commands(book, first):
    folder, today = book.parent, ("--as-of", DECEMBER)
    return {
        "`--help`": ["--help"],
        "`check`": ["check", book, *today],
        "`backfill`, 24 months": ["backfill", book, "--from", first, "--to", DECEMBER],
        "`run`, already done": ["run", book, *today],
        "`score`, every policy": [
            "score",
            book,
            folder / "quotes.parquet",
            "--output",
            folder / "out.parquet",
        ],
        "`forecast`, renewing the book": ["forecast", book],
        "`forecast`, every policy": ["forecast", book, folder / "quotes.parquet"],
        "`bands`": ["bands", book, *today],
        "`audit verify`": ["audit", "verify", book],
        "`audit replay`": ["audit", "replay", book, *today],
        "`audit export`": ["audit", "export", book, "--output", folder / "pack.zip"],
    }


def measure(policies, first="2024-01-01", database=None):
    """Each command's seconds, and the size of the store, reports aside, over that of the extract."""
    with book_file(policies) as book:
        if database:
            book.write_text(f'{book.read_text()}[store]\ndatabase = "{database}"\n')
        seconds = {
            name: seconds_and_megabytes(COMMAND, *words)[0] for name, words in commands(book, first).items()
        }
        files = [path for path in book.parent.glob("store/**/*.*") if "reports" not in path.parts]
        extract = sum(book.with_name(f"{name}.parquet").stat().st_size for name in ("policies", "claims"))
        return seconds, sum(path.stat().st_size for path in files) / extract


def run(smoke: bool) -> list[Table]:
    small, large = (10_000, 10_000) if smoke else (20_000, 1_000_000)
    with Postgres() as server:
        if smoke:  # one book stands for all three, since starting processes takes the time
            books = [measure(small, DECEMBER, server.new_database())] * 3
        else:
            books = [measure(small), measure(large), measure(large, database=server.new_database())]
    rows = [[name, *(seconds[name] for seconds, _ in books)] for name in books[0][0]]
    return [Table("seconds", SECONDS, rows), Table("store", STORE, [[large, books[1][1]]])]
