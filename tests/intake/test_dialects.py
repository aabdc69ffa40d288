import json
from datetime import date

import pytest
import sqlalchemy as sql

from insurance_monitor.intake.database import fetch, read_only
from insurance_monitor.store.urls import resolve_url
from insurance_monitor.tabular.values import parse_dates
from rigs.books import YEAR_END

KEY = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


def filled(setting, folder):
    url = resolve_url(setting, folder)
    with sql.create_engine(url, poolclass=sql.NullPool).begin() as connection:
        connection.exec_driver_sql("CREATE TABLE t (id UUID, day DATE, loaded TIMESTAMP)")
        for day in ("2023-12-31", "2024-01-01"):
            connection.exec_driver_sql(f"INSERT INTO t VALUES ('{KEY}', '{day}', '{day}T23:30:00')")
    return url


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgresql"])
def test_the_as_of_day_is_read_whole(kind, request, tmp_path):
    setting = (
        request.getfixturevalue("postgres").new_database() if kind == "postgresql" else f"{kind}:///w.db"
    )
    conditions = [
        "loaded <= :as_of",
        "day <= :as_of",
        "day = :as_of",
        ":as_of >= loaded",
        "NOT loaded > :as_of",
    ]
    conditions += ["loaded BETWEEN '2020-01-01' AND :as_of"]
    conditions += ["loaded <= :as_of::date", "day = :as_of::date", "day < :as_of + 1"] * (kind != "sqlite")
    with read_only(filled(setting, tmp_path)) as connection:
        for condition in conditions:
            rows = fetch(connection, f"SELECT * FROM t WHERE {condition}", YEAR_END, None, None)
            assert (rows["id"].to_list(), parse_dates(rows["day"])[0]) == ([KEY], YEAR_END), condition


def test_postgres_names_and_infinity(postgres, tmp_path):
    with read_only(url := filled(postgres.new_database(), tmp_path)) as connection:
        assert (
            fetch(connection, f"{url.database}.public.t", YEAR_END, "LOADED", tmp_path / "cache").height == 2
        )
        rows = fetch(connection, "SELECT 'infinity'::date a, 'infinity'::timestamp b", YEAR_END, None, None)
    assert [parse_dates(column)[0] for column in rows] == [date.max] * 2


@pytest.mark.parametrize("kind", ["postgres", "sqlite"])
def test_an_airflow_connection_is_opened_as_its_hook_would(kind, request, tmp_path, monkeypatch):
    if kind == "postgres":
        url = filled(request.getfixturevalue("postgres").new_database(), tmp_path)
        fields = {"host": url.host, "port": url.port, "login": url.username, "schema": url.database}
        fields["extra"] = {"application_name": "pricing", "connect_timeout": 5, "cursor": "dictcursor"}
        query = "SELECT * FROM t WHERE current_setting('application_name') = 'pricing'"
    else:
        fields, query = {"host": filled("sqlite:///w.db", tmp_path).database}, "t"
    monkeypatch.setenv("AIRFLOW_HOME", str(tmp_path))
    monkeypatch.setenv(f"AIRFLOW_CONN_{kind.upper()}", json.dumps({"conn_type": kind, **fields}))
    with read_only(resolve_url(f"airflow:{kind}", tmp_path), f"airflow:{kind}") as connection:
        assert fetch(connection, query, YEAR_END, None, None).height == 2
