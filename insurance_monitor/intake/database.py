"""Tables and queries, read in one read-only transaction a database."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
import psycopg2
import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from insurance_monitor.errors import InputError
from insurance_monitor.store.urls import database_says

# By PostgreSQL's type ids. The rest, timestamps and NUMERIC keys too, arrive as exact text.
POSTGRES_TYPES = {20: pl.Int64, 21: pl.Int64, 23: pl.Int64, 700: pl.Float64, 701: pl.Float64, 1082: pl.Date}
POSTGRES_BOOLEAN = 16


@contextmanager
def read_only(url: sql.URL) -> Iterator[sql.Connection]:
    """A connection on which every statement sees the same moment, and none can write."""
    backend = url.get_backend_name()
    if backend == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(f"There is no SQLite database at {url.database}. Check `database`.")
    try:
        with sql.create_engine(url, poolclass=sql.NullPool).connect() as connection:
            if backend == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
                connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
            elif backend == "sqlite":
                connection.exec_driver_sql("PRAGMA query_only = ON")
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="SERIALIZABLE")
            yield connection  # closing rolls back
    except (SQLAlchemyError, psycopg2.Error, ImportError) as error:
        raise InputError(
            f"The source database cannot be read: {database_says(error)}. Check `database` and `source`."
        ) from None


def fetch(
    connection: sql.Connection, source: str, as_of: date, recorded_at: str | None, cache: Path | None
) -> pl.DataFrame:
    """The rows of a table, or of a query in which ``:as_of`` is bound."""
    statement = _statement(source, as_of)
    if connection.dialect.driver != "psycopg2":
        result = connection.execute(statement)
        columns = zip(
            result.keys(), list(zip(*result, strict=True)) or [()] * len(result.keys()), strict=True
        )
        return pl.DataFrame([pl.Series(name, values, strict=False) for name, values in columns])
    compiled = statement.compile(connection)
    cursor: Any = connection.connection.cursor()
    query = cursor.mogrify(str(compiled), compiled.params).decode()  # COPY takes no parameters
    if recorded_at and cache:
        return _fetch_changed_months(
            cursor, query, connection.dialect.identifier_preparer.quote(recorded_at), cache
        )
    return _copy(cursor, query)


def _statement(source: str, as_of: date) -> sql.TextClause | sql.Select[Any]:
    if not re.match(r"\s*(\(|--|/\*|select\s|with\s)", source, re.IGNORECASE):
        schema, _, name = source.rpartition(".")
        return sql.select(sql.text("*")).select_from(sql.table(name, schema=schema or None))
    query = sql.text(source.strip().rstrip(";"))
    return (
        query.bindparams(sql.bindparam("as_of", as_of, sql.Date)) if re.search(r":as_of\b", source) else query
    )


def _copy(cursor: Any, query: str) -> pl.DataFrame:
    cursor.execute(f"SELECT * FROM ({query}\n) AS source LIMIT 0")
    types = {column.name: column.type_code for column in cursor.description}
    if len(types) < len(cursor.description):
        raise InputError("The query returns two columns with one name. Rename one with AS.")
    text = io.BytesIO()
    cursor.copy_expert(f"COPY ({query}\n) TO STDOUT (FORMAT csv, HEADER, ENCODING 'UTF8')", text)
    schema = {name: POSTGRES_TYPES.get(code, pl.String) for name, code in types.items()}
    rows = pl.read_csv(text.getvalue(), schema=schema, null_values=["infinity", "-infinity"])
    return rows.with_columns(rows[name] == "t" for name, code in types.items() if code == POSTGRES_BOOLEAN)


def _fetch_changed_months(cursor: Any, query: str, recorded_at: str, cache: Path) -> pl.DataFrame:
    """Fetch only the months of recording whose rows differ from the last pull's.

    The server fingerprints each month, so an edit or deletion is seen even if it left no new timestamp.
    """
    month = f"coalesce(to_char(source.{recorded_at}, 'YYYY-MM'), 'none')"
    cursor.execute(f"SELECT * FROM ({query}\n) AS source LIMIT 0")
    layout = [(column.name, column.type_code) for column in cursor.description]
    cursor.execute(
        f"SELECT {month}, count(*), sum(hashtextextended(ROW(source.*)::text, 0)) "
        f"FROM ({query}\n) AS source GROUP BY 1 ORDER BY 1"
    )
    files = {
        row[0]: cache / f"{row[0]}-{hashlib.sha256(repr((layout, row)).encode()).hexdigest()[:24]}.parquet"
        for row in cursor.fetchall()
    }
    changed = [name for name, path in files.items() if not path.exists()]
    wanted = cursor.mogrify("%s::text[]", [changed]).decode()
    fresh = _copy(
        cursor, f"SELECT *, {month} AS _month FROM ({query}\n) AS source WHERE {month} = ANY({wanted})"
    )
    cache.mkdir(parents=True, exist_ok=True)
    for (name,), rows in fresh.partition_by("_month", as_dict=True, include_key=False).items():
        rows.write_parquet(partial := files[name].with_suffix(".partial"))
        partial.replace(files[name])
    for stale in set(cache.iterdir()) - set(files.values()):
        stale.unlink()
    return pl.read_parquet(list(files.values()), glob=False) if files else fresh.drop("_month")
