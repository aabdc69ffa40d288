"""Database URLs, whose passwords stay out of book files, logs and the ledger."""

import os
from pathlib import Path
from typing import Any

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from insurance_monitor.errors import ConfigError
from insurance_monitor.locations import Location, locate

INDIRECT = ("env:", "airflow:")


def resolve_url(setting: str, folder: Location) -> URL:
    """A SQLAlchemy URL from itself, from ``env:VARIABLE`` or from ``airflow:CONNECTION``."""
    kind, _, name = setting.partition(":")
    if kind == "env" and name not in os.environ:
        raise ConfigError(f"database = '{setting}', but the environment variable {name} is not set.")
    text = os.environ[name] if kind == "env" else _airflow_url(setting) if kind == "airflow" else setting
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise ConfigError(
            "`database` is not a SQLAlchemy URL. Write it like postgresql://user@host/name, "
            "env:VARIABLE or airflow:CONNECTION."
        ) from None
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg2")  # a bare scheme would mean psycopg 3
    if url.get_backend_name() in ("sqlite", "duckdb") and url.database:
        if not isinstance(file := locate(url.database, folder), Path):
            raise ConfigError(
                f"`database` names {file}, and a database file cannot be opened in a bucket. Use a server."
            )
        return url.set(database=str(file))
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


def airflow_hook(setting: str) -> Any:
    """The provider's database hook for ``airflow:CONNECTION``, or None if no provider has that type."""
    if not setting.startswith("airflow:"):
        return None
    from airflow.sdk.exceptions import AirflowException

    connection = airflow_connection(setting)
    try:
        hook = connection.get_hook()
    except AirflowException:
        return None
    return hook if hasattr(hook, "get_sqlalchemy_engine") else None


def _airflow_url(setting: str) -> str | URL:
    connection = airflow_connection(setting)
    if not (hook := airflow_hook(setting)):
        return str(connection.get_uri())
    if connection.conn_type != "postgres":
        return str(hook.get_uri())
    # This hook gives extras such as sslmode to its driver, but leaves them out of its URL.
    extras = {
        key: str(value)
        for key, value in connection.extra_dejson.items()
        if key not in hook.ignored_extra_options
    }
    return hook.sqlalchemy_url.set(drivername="postgresql").update_query_dict(extras)


def airflow_connection(setting: str) -> Any:
    name = setting.removeprefix("airflow:")
    try:
        from airflow.sdk import Connection

        return Connection.get(name)
    except Exception:
        raise ConfigError(
            f"The Airflow connection '{name}' cannot be read here. Outside an Airflow task, "
            f"set AIRFLOW_CONN_{name.upper()} to its URL."
        ) from None
