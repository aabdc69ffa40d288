"""Whole commands, timed as processes, with the peak memory (PSS) of each process and its children.

Usage: python -m benchmarks.monthly_speed peers|commands|postgres|scale|wide [POLICIES]
"""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import psutil

from tests.postgres import Postgres

COMMAND = Path(sys.executable).with_name("insurance-monitor")
DECEMBER = "2025-12-31"


def measure(label, *command):
    started, peak = time.perf_counter(), 0
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=tempfile.TemporaryFile()
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak,
                    sum(each.memory_full_info().pss for each in [process, *process.children(recursive=True)]),
                )
            time.sleep(0.1)
    failed = f" (exit {process.returncode})" if process.returncode else ""
    print(f"| {label}{failed} | {time.perf_counter() - started:.1f} s | {peak / 1e6:,.0f} MB |", flush=True)


def write(folder, policies, wide):
    """Ten years of a long tail. Rows are shuffled, since no real extract comes in the order that suits us."""
    import numpy as np
    import polars as pl

    from insurance_monitor.simulation import Scenario, simulate
    from insurance_monitor.workflows.demo import write_book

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


def commands(book, folder):
    measure("`--help`", COMMAND, "--help")
    measure("`check`", COMMAND, "check", book, "--as-of", DECEMBER)
    measure("`backfill`, 24 months", COMMAND, "backfill", book, "--from", "2024-01-01", "--to", DECEMBER)
    stored = sum(path.stat().st_size for path in folder.glob("store/**/*.*") if "reports" not in path.parts)
    extract = sum((folder / f"{name}.parquet").stat().st_size for name in ("policies", "claims"))
    print(f"| The store then, reports aside | {stored / extract:.2f} times the extract | |")
    measure("`run`, already done", COMMAND, "run", book, "--as-of", DECEMBER)
    measure(
        "`score`, up to 1M rows",
        COMMAND,
        "score",
        book,
        folder / "quotes.parquet",
        "--output",
        folder / "out.parquet",
    )
    measure("`bands`", COMMAND, "bands", book, "--as-of", DECEMBER)
    measure("`audit verify`", COMMAND, "audit", "verify", book)
    measure("`audit replay`", COMMAND, "audit", "replay", book, "--as-of", DECEMBER)
    measure("`audit export`", COMMAND, "audit", "export", book, "--output", folder / "pack.zip")


def main(what, policies):
    with tempfile.TemporaryDirectory() as scratch:
        folder, book = Path(scratch), Path(scratch) / "monitor.toml"
        (
            writer := get_context("spawn").Process(target=write, args=(folder, policies, what == "wide"))
        ).start()
        writer.join()
        print(f"| {policies:,} policies | Time | Memory |\n|---|---|---|")
        if what == "postgres":
            with Postgres() as server:
                book.write_text(f'{book.read_text()}[store]\ndatabase = "{server.new_database()}"\n')
                return commands(book, folder)
        if what == "commands":
            return commands(book, folder)
        measure("`run`, empty store", COMMAND, "run", book, "--as-of", DECEMBER)
        if what == "peers":
            measure("Peers", sys.executable, Path(__file__).with_name("monthly_peers.py"), folder)
            shutil.rmtree(folder / "store")
            subprocess.run([COMMAND, "run", book, "--as-of", "2025-11-30"], capture_output=True, check=True)
            measure("`run`, the next month", COMMAND, "run", book, "--as-of", DECEMBER)
        return None


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 1_000_000)
