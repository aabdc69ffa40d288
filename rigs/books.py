"""Small books on disk, and the command line as a user calls it."""

import json
import os
import subprocess
import sys
from datetime import date
from functools import cache
from pathlib import Path

import polars as pl
from openpyxl import Workbook

from insurance_monitor.pipeline.books import open_book
from insurance_monitor.simulation import Scenario, simulate
from insurance_monitor.workflows.demo import write_book

COMMAND = str(Path(sys.executable).with_name("insurance-monitor"))
SMALL = Scenario(policies_per_year=3_000, first_year=2020, years=5, frequency=0.3, tail="short")
YEAR_END = date(2023, 12, 31)


@cache
def small_book():
    return simulate(SMALL, seed=1)


def make_book(folder, more="", *, book=None, name="motor", policies=None, claims=None, edits=()):
    """A simulated book, with other tables, more sections or (old, new) edits to its file if given."""
    path = write_book(book or small_book(), folder, name)
    for table, rows in (("policies", policies), ("claims", claims)):
        if rows is not None:
            rows.write_parquet(folder / f"{table}.parquet")
    text = path.read_text() + more
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    path.write_text(text)
    return open_book(path)


def save(rows, path):
    if path.suffix == ".xlsx":
        workbook = Workbook()
        for row in (rows.columns, *rows.rows()):
            workbook.active.append(row)
        workbook.save(path)
    else:
        getattr(rows, f"write_{path.suffix[1:]}")(path)
    return path


def cli(*arguments, status=0, **environment):
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return json.loads(done.stdout) if "--json" in arguments and status != 2 else done.stdout + done.stderr


def restate(book, factor):
    """Scales every amount in a book's claims file."""
    claims = pl.read_parquet(book.folder / "claims.parquet")
    claims.with_columns(pl.col("incurred", "paid") * factor).write_parquet(book.folder / "claims.parquet")
