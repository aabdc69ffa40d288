from datetime import date

import polars as pl
import pytest
import sqlalchemy as sql

from insurance_monitor.errors import InputError
from insurance_monitor.intake import database
from insurance_monitor.store.urls import resolve_url
from rigs.books import YEAR_END, make_book, small_book

CLAIMS = "SELECT * FROM claims WHERE valuation_date <= :as_of AND claim_id LIKE 'C%' -- all perils"


def same(left, right):
    return all(
        getattr(left, name).equals(getattr(right, name)) for name in ("policies", "claims", "positions")
    )


def warehouse(url, folder):
    engine = sql.create_engine(resolve_url(url, folder), poolclass=sql.NullPool)
    claims = small_book().claims.with_columns(loaded=pl.col("valuation_date"))
    dates = dict.fromkeys(
        ("start_date", "end_date", "accident_date", "report_date", "valuation_date", "loaded"), sql.Date
    )
    for name, rows in (("policies", small_book().policies), ("claims", claims)):
        rows.to_pandas().to_sql(name, engine, index=False, dtype=dates | {"incurred": sql.Numeric(12, 2)})
    return engine


def book_on(url, folder, monkeypatch, more=""):
    monkeypatch.setenv("WAREHOUSE", url)
    edits = [
        ('"policies.parquet"', '"policies"\ndatabase = "env:WAREHOUSE"'),
        ('"claims.parquet"', f'"{CLAIMS}"\ndatabase = "env:WAREHOUSE"'),
    ]
    return make_book(folder, more, edits=edits)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_database_gives_the_same_snapshot_as_files(kind, request, tmp_path, monkeypatch):
    url = "sqlite:///warehouse.db" if kind == "sqlite" else request.getfixturevalue("postgres").new_database()
    warehouse(url, tmp_path)
    from_files = make_book(tmp_path).pull(YEAR_END).snapshot
    assert same(book_on(url, tmp_path, monkeypatch).pull(YEAR_END).snapshot, from_files)


def test_an_incremental_pull_fetches_only_what_changed_and_equals_a_full_one(postgres, tmp_path, monkeypatch):
    engine = warehouse(url := postgres.new_database(), tmp_path)
    book = book_on(url, tmp_path, monkeypatch, '[claims.columns]\nrecorded_at = "loaded"\n')
    book.pull(date(2023, 11, 30), cache := tmp_path / "cache")
    before = set((cache / "claims").iterdir())
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE claims SET incurred = incurred + 1 WHERE loaded = '2022-03-15'")
        connection.exec_driver_sql("DELETE FROM claims WHERE loaded = '2021-06-10'")
    assert same(book.pull(YEAR_END, cache).snapshot, book.pull(YEAR_END).snapshot)
    assert sorted(path.name[:7] for path in set((cache / "claims").iterdir()) - before) == [
        "2021-06",
        "2022-03",
        "2023-12",
    ]


def test_both_tables_come_from_one_moment_and_nothing_can_be_written(postgres, tmp_path):
    engine = sql.create_engine(url := resolve_url(postgres.new_database(), tmp_path), poolclass=sql.NullPool)
    with engine.begin() as other:
        other.exec_driver_sql("CREATE TABLE t AS SELECT 1 AS n; CREATE SEQUENCE s")
    with pytest.raises(InputError, match="read-only"), database.read_only(url) as connection:
        assert database.fetch(connection, "t", YEAR_END, None, None).height == 1
        with engine.begin() as other:
            other.exec_driver_sql("INSERT INTO t VALUES (2)")
        assert database.fetch(connection, "public.t", YEAR_END, None, None).height == 1
        database.fetch(connection, "SELECT nextval('s')", YEAR_END, None, None)


def test_numerics_zones_and_leading_nulls_come_out_right(postgres, tmp_path):
    from insurance_monitor.tabular.values import parse_dates, parse_keys, parse_numbers

    query = """
        SELECT CASE WHEN n > 500 THEN 1234.567::numeric END AS amount, 12345678901234567890::numeric AS id,
               '2023-12-31 23:30+00'::timestamptz AS at, n > 1 AS flag FROM generate_series(1, 501) AS n
    """
    url = resolve_url(postgres.new_database() + "?options=-ctimezone%3DEurope/Paris", tmp_path)
    with database.read_only(url) as connection:
        rows = database.fetch(connection, query, YEAR_END, None, None)
    assert parse_numbers(rows["amount"], ".").drop_nulls().to_list() == [1234.567]
    assert parse_keys(rows["id"])[0] == "12345678901234567890"
    assert parse_dates(rows["at"])[0] == date(2024, 1, 1)
    assert rows["flag"].sum() == 500


def test_a_failure_names_no_password(postgres, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="does not exist") as failure:
        book_on(postgres.new_database(), tmp_path, monkeypatch).pull(YEAR_END)
    assert "hunter2" not in str(failure.value)
