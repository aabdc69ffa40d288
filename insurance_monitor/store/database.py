"""Connections to the store's database, its write lock, and its migrations."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import sqlalchemy as sql
from sqlalchemy.exc import SQLAlchemyError

from insurance_monitor.errors import ConfigError, StoreError, TamperError
from insurance_monitor.store.schema import FORMAT_VERSION, store_format
from insurance_monitor.store.urls import database_says

# Judgement: a run may hold a lock, or wait for one, for long. A machine that vanishes loses it in two minutes.
LOCK_SETTINGS = {
    **dict.fromkeys(("idle_in_transaction_session_timeout", "statement_timeout", "lock_timeout"), "0"),
    "tcp_keepalives_idle": "60",
    "tcp_keepalives_interval": "10",
    "tcp_keepalives_count": "6",
}


@lru_cache(maxsize=512)
def create_engine(url: sql.URL) -> sql.Engine:
    """Unpooled, because Airflow forks. It is kept for the statements that it has compiled."""
    if url.get_backend_name() == "sqlite":
        return sql.create_engine(
            url, poolclass=sql.NullPool, connect_args={"timeout": 120, "isolation_level": None}
        )
    if url.get_backend_name() != "postgresql":
        raise ConfigError(f"[store] database is {url.get_backend_name()}, and must be SQLite or PostgreSQL.")
    return sql.create_engine(url, poolclass=sql.NullPool, connect_args={"connect_timeout": 20})


@contextmanager
def transaction(engine: sql.Engine, lock: str | None = None) -> Iterator[sql.Connection]:
    """With ``lock``, the only writer of that name until it ends; without, a consistent view."""
    try:
        with engine.connect() as connection:
            if engine.dialect.name == "sqlite":
                connection.exec_driver_sql("BEGIN IMMEDIATE" if lock else "BEGIN")
            elif lock:
                connection.execute(sql.select(sql.func.pg_advisory_xact_lock(zlib.crc32(lock.encode()))))
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection
            connection.commit()
    except SQLAlchemyError as error:
        if type(error) is sql.exc.DatabaseError:  # how SQLite reports a corrupt file
            raise TamperError(
                f"The store's database is damaged: {database_says(error)}. Restore it."
            ) from None
        raise StoreError(
            f"The store's database failed: {database_says(error)}. Nothing was half written; "
            "try again once it is available."
        ) from None


@contextmanager
def holding(engine: sql.Engine, book: str, purpose: str) -> Iterator[None]:
    """A PostgreSQL lock on a connection of its own, which the server frees if the holder dies."""
    keys = [sql.cast(zlib.crc32(each.encode()) >> 1, sql.Integer) for each in (book, purpose)]
    with transaction(engine) as connection:
        connection.execution_options(
            isolation_level="READ COMMITTED"
        )  # a long snapshot would hold up vacuuming
        for name, value in LOCK_SETTINGS.items():
            connection.execute(sql.select(sql.func.set_config(name, value, True)))
        connection.execute(sql.select(sql.func.pg_advisory_xact_lock(*keys)))
        yield


def stored_format(engine: sql.Engine) -> int:
    """The format version, or 0 for an empty database."""
    with transaction(engine) as connection:
        if not sql.inspect(connection).has_table(store_format.name):
            return 0
        version = connection.scalar(sql.select(store_format.c.version)) or 0
    if version > FORMAT_VERSION:
        raise StoreError(
            f"The store has format {version} and this release reads up to {FORMAT_VERSION}. Upgrade insurance-monitor."
        )
    return version


def migrate(engine: sql.Engine, to: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    with transaction(engine, lock="\x00migration") as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, to)
