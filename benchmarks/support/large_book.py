"""A simulated book on disk, for the benchmarks that time whole commands."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl

from insurance_monitor.simulation import Scenario, simulate
from insurance_monitor.workflows.demo import write_book

NOVEMBER, DECEMBER = "2025-11-30", "2025-12-31"


@contextmanager
def book_file(policies, wide=False):
    """Another process writes it, so that this one holds no memory while commands are measured."""
    with tempfile.TemporaryDirectory() as scratch:
        with ProcessPoolExecutor(1, get_context("spawn")) as writer:
            writer.submit(_write, Path(scratch), policies, wide).result()
        yield Path(scratch) / "monitor.toml"


def _write(folder, policies, wide):
    """Ten years of a long tail. Rows are shuffled, since no real extract comes in the order that suits us."""
    book = simulate(Scenario(policies // 10, first_year=2016, years=10), seed=11)
    path, rows, rng = write_book(book, folder), book.policies, np.random.default_rng(0)
    if wide:
        noise = {f"x{n}": rng.integers(0, 50, policies, dtype=np.int16) for n in range(193)}
        rows = rows.with_columns(
            **noise, postcode="Z" + pl.Series(rng.integers(0, 10_000, policies)).cast(pl.String)
        )
        path.write_text(
            path.read_text().replace(
                '"fuel"', ", ".join(f'"{name}"' for name in ("fuel", *noise, "postcode"))
            )
        )
    rows.sample(fraction=1, shuffle=True, seed=0).write_parquet(folder / "policies.parquet")
    rows.tail(1_000_000).write_parquet(folder / "quotes.parquet")
