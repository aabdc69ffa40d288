"""Database URLs, whose passwords stay out of book files, logs and the ledger."""

import os
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from insurance_monitor.errors import ConfigError

INDIRECT = ("env:", "airflow:")


def resolve_url(setting: str, folder: Path) -> URL:
    """A SQLAlchemy URL from itself, from ``env:VARIABLE`` or from ``airflow:CONNECTION``."""
    kind, _, name = setting.partition(":")
    if kind == "env" and name not in os.environ:
        raise ConfigError(f"database = '{setting}', but the environment variable {name} is not set.")
    text = os.environ[name] if kind == "env" else _airflow_url(name) if kind == "airflow" else setting
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ConfigError(
            "`database` is not a SQLAlchemy URL. Write it like postgresql://user@host/name, "
            "env:VARIABLE or airflow:CONNECTION."
        ) from None
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg2")  # a bare scheme would mean psycopg 3
    if url.get_backend_name() == "sqlite" and url.database:
        return url.set(database=str(folder / url.database))
    return url


def redact(setting: str) -> str:
    """The setting without its password or query, either of which may be secret."""
    if setting.startswith(INDIRECT):
        return setting
    try:
        url = make_url(setting)
    except (ArgumentError, ValueError):
        return "(not a URL)"
    return URL.create(
        url.drivername, url.username, None, (url.host or "").split("@")[-1] or None, url.port, url.database
    ).render_as_string()


def database_says(error: SQLAlchemyError | Exception) -> str:
    """The driver's own first line, without the statement and its parameters."""
    return str(getattr(error, "orig", None) or error).strip().split("\n")[0][:300]


def _airflow_url(connection: str) -> str:
    try:
        from airflow.sdk import Connection

        return str(Connection.get(connection).get_uri())
    except Exception:
        raise ConfigError(
            f"The Airflow connection '{connection}' cannot be read here. Outside an Airflow task, "
            f"set AIRFLOW_CONN_{connection.upper()} to its URL."
        ) from None
