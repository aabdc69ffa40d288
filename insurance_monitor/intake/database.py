"""Tables and queries, read in one read-only transaction a database."""

import hashlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, time
from pathlib import Path
from typing import Any
from uuid import UUID

import polars as pl
import psycopg2
import sqlalchemy as sql
from psycopg2.extensions import quote_ident
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from insurance_monitor.errors import InputError, SourceDownError
from insurance_monitor.locations import Location, matching
from insurance_monitor.store.objects import write_whole
from insurance_monitor.store.urls import airflow_hook, database_says
from insurance_monitor.tabular.files import header_key

# By PostgreSQL's type ids. The rest, timestamps and NUMERIC keys too, arrive as exact text.
POSTGRES_TYPES = {20: pl.Int64, 21: pl.Int64, 23: pl.Int64, 700: pl.Float64, 701: pl.Float64}
POSTGRES_BOOLEAN, POSTGRES_DATE, POSTGRES_TIMES = 16, 1082, (1082, 1114, 1184)
ENDS_OF_TIME = {"infinity": date.max.isoformat(), "-infinity": date.min.isoformat()}
# A server that is up and turns us away. Waiting would not mend that.
REFUSED = r"(?i)password|authentication|denied|login failed|does not exist|pg_hba"
STRONGEST_FIRST = ("SERIALIZABLE", "SNAPSHOT", "REPEATABLE READ", "READ COMMITTED")
# :as_of as the upper end of a range, with no arithmetic on it.
_AS_OF = r"(?::as_of(?:\s*::\s*date)?\b|cast\(\s*:as_of\s+as\s+date\s*\))"
UP_TO = rf"(?is)(<=|(?<![<=-])>|\bbetween\b(?:(?!\band\b).)+\band)\s*{_AS_OF}(?!\s*(?:[+:<=>]|-(?!-)))"
DOWN_FROM = rf"(?i)(\b(?:where|and|or|on)\b[\s(]*){_AS_OF}(?=\s*(?:>=|<(?![=>])))"


@contextmanager
def read_only(url: sql.URL, setting: str = "") -> Iterator[sql.Connection]:
    """One transaction, never committed, as isolated and as read-only as the database allows."""
    backend = url.get_backend_name()
    if backend in ("sqlite", "duckdb") and not Path(url.database or "").is_file():
        raise InputError(f"There is no database at {url.database}. Check `database`.")
    connection = None
    try:
        with _engine(url, setting).connect() as connection:
            if backend == "postgresql":
                connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
                connection.exec_driver_sql("SET LOCAL DateStyle = ISO")
            elif backend == "sqlite":
                connection.exec_driver_sql("PRAGMA query_only = ON")
                connection.exec_driver_sql("BEGIN")
            else:
                for level in STRONGEST_FIRST:
                    # A dialect refuses a level that it lacks, or inherits a setter that its driver lacks.
                    with suppress(ArgumentError, NotImplementedError, AttributeError):
                        connection.execution_options(isolation_level=level)
                        break
            yield connection  # closing rolls back
    except (SQLAlchemyError, psycopg2.Error, ImportError) as error:
        is_down = (
            connection is None
            and isinstance(error, sql.exc.DBAPIError)
            and not re.search(REFUSED, str(error))
        )
        raise (SourceDownError if is_down else InputError)(
            f"The source database cannot be read: {database_says(error)}. Check `database` and `source`."
        ) from None


def _engine(url: sql.URL, setting: str) -> sql.Engine:
    """A hook's engine has what no URL can hold, such as a private key. COPY needs our own driver."""
    options: dict[str, Any] = {"poolclass": sql.NullPool}
    if url.get_backend_name() == "duckdb":
        options["connect_args"] = {"read_only": True}
    hook = None if url.get_backend_name() == "postgresql" else airflow_hook(setting)
    return hook.get_sqlalchemy_engine(options) if hook else sql.create_engine(url, **options)


def fetch(
    connection: sql.Connection, source: str, as_of: date, recorded_at: str | None, cache: Location | None
) -> pl.DataFrame:
    """The rows of a table, or of a query in which ``:as_of`` is bound."""
    statement = _statement(source, as_of, connection.dialect)
    if (connection.dialect.name, connection.dialect.driver) != ("postgresql", "psycopg2"):
        result = connection.execute(statement)
        columns = zip(
            result.keys(), list(zip(*result, strict=True)) or [()] * len(result.keys()), strict=True
        )
        return pl.DataFrame([_column(name, values) for name, values in columns])
    compiled = statement.compile(connection)
    cursor: Any = connection.connection.cursor()
    query = cursor.mogrify(str(compiled), compiled.params).decode()  # COPY takes no parameters
    if recorded_at and cache:
        return _fetch_changed_months(cursor, query, recorded_at, cache)
    return _copy(cursor, query)


def _column(name: str, values: tuple[Any, ...]) -> pl.Series:
    return pl.Series(name, [str(each) if isinstance(each, UUID) else each for each in values], strict=False)


def _statement(source: str, as_of: date, dialect: sql.Dialect) -> sql.TextClause:
    if not re.match(r"\s*(\(|--|/\*|select\s|with\s)", source, re.IGNORECASE):
        parts = re.findall(r'"[^"]+"|\[[^]]+]|`[^`]+`|[^.]+', source)
        quoted = (part if part[0] in '"[`' else dialect.identifier_preparer.quote(part) for part in parts)
        return sql.text(f"SELECT * FROM {'.'.join(quoted)}")
    # Against a timestamp a date is its first moment, which would lose the rest of the day.
    query = re.sub(UP_TO, r"\1 :as_of_end", source.strip().rstrip(";"))
    query = re.sub(DOWN_FROM, r"\1 :as_of_end", query).replace(":as_of::", ":as_of ::")
    # SQLite compares text, and this follows every spelling of a time on that day.
    end = f"{as_of}T24" if dialect.name == "sqlite" else datetime.combine(as_of, time.max)
    bound = {"as_of": as_of, "as_of_end": end}
    return sql.text(query).bindparams(
        **{key: at for key, at in bound.items() if re.search(rf":{key}\b", query)}
    )


def _copy(cursor: Any, query: str) -> pl.DataFrame:
    cursor.execute(f"SELECT * FROM ({query}\n) AS source LIMIT 0")
    types = {column.name: column.type_code for column in cursor.description}
    if len(types) < len(cursor.description):
        raise InputError("The query returns two columns with one name. Rename one with AS.")
    text = io.BytesIO()
    cursor.copy_expert(f"COPY ({query}\n) TO STDOUT (FORMAT csv, HEADER, ENCODING 'UTF8')", text)
    schema = {name: POSTGRES_TYPES.get(code, pl.String) for name, code in types.items()}
    rows = pl.read_csv(text.getvalue(), schema=schema)
    for name in [name for name, code in types.items() if code in POSTGRES_TIMES]:
        times = rows[name].replace(ENDS_OF_TIME)
        rows = rows.with_columns(
            times.str.to_date("%F", strict=False) if types[name] == POSTGRES_DATE else times
        )
    return rows.with_columns(rows[name] == "t" for name, code in types.items() if code == POSTGRES_BOOLEAN)


def _fetch_changed_months(cursor: Any, query: str, recorded_at: str, cache: Location) -> pl.DataFrame:
    """Fetch only the months of recording whose rows differ from the last pull's.

    The server fingerprints each month, so an edit or deletion is seen even if it left no new timestamp.
    """
    cursor.execute(f"SELECT * FROM ({query}\n) AS source LIMIT 0")
    layout = [(column.name, column.type_code) for column in cursor.description]
    if not (found := [name for name, _ in layout if header_key(name) == header_key(recorded_at)]):
        raise InputError(f"The query has no column '{recorded_at}'. Select it, or correct `recorded_at`.")
    column = quote_ident(recorded_at if recorded_at in found else found[0], cursor)
    month = f"coalesce(to_char(source.{column}::timestamp, 'YYYY-MM'), 'none')"
    cursor.execute(
        f"SELECT {month}, count(*), sum(hashtextextended(ROW(source.*)::text, 0)) "
        f"FROM ({query}\n) AS source GROUP BY 1 ORDER BY 1"
    )
    files = {
        row[0]: cache
        / f"{row[0]}-{hashlib.sha256(repr((ENDS_OF_TIME, layout, row)).encode()).hexdigest()[:24]}.parquet"
        for row in cursor.fetchall()
    }
    changed = [name for name, path in files.items() if not path.is_file()]
    wanted = cursor.mogrify("%s::text[]", [changed]).decode()
    fresh = _copy(
        cursor, f"SELECT *, {month} AS _month FROM ({query}\n) AS source WHERE {month} = ANY({wanted})"
    )
    for (name,), rows in fresh.partition_by("_month", as_dict=True, include_key=False).items():
        rows.write_parquet(content := io.BytesIO())
        write_whole(files[name], content.getvalue())
    for stale in set(matching("*", cache)) - set(files.values()):
        stale.unlink(missing_ok=True)
    return pl.read_parquet([path.read_bytes() for path in files.values()]) if files else fresh.drop("_month")
