import json
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
import sqlalchemy as sql
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from insurance_monitor.config.book import load_address
from insurance_monitor.documents import canonical
from insurance_monitor.errors import StoreError
from insurance_monitor.governance.audit.chain import Evidence
from insurance_monitor.governance.audit.retention import rotate_key
from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.store import schema
from insurance_monitor.store.signing import KEY_VARIABLE, NEW_KEY_VARIABLE
from insurance_monitor.store.store import Store, folder_name


def new_store(folder, settings="", name="motor"):
    (folder / f"{name}.toml").write_text(f'name = "{name}"\n{settings}')
    return Store(load_address(folder / f"{name}.toml"), folder, create=True)


def note(store, times=1):
    for _ in range(times):
        with store.write("tester") as ledger:
            ledger.append("run_failed", as_of=date(2024, 1, 31), cause="Test")


def public_key(store):
    with store.read() as records:
        return records.public_key_in_force()


@pytest.fixture
def store(tmp_path, store_settings):
    return new_store(tmp_path, store_settings)


def test_the_migrations_build_the_schema_that_the_code_uses(store):
    with store._engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "monitor_migrations"})
        assert [
            change for change in compare_metadata(context, schema.metadata) if "nullable" not in str(change)
        ] == []


def test_the_database_refuses_to_change_the_trail(store):
    note(store)
    special = (
        "TRUNCATE {0}"
        if store._engine.dialect.name == "postgresql"
        else "INSERT OR REPLACE INTO {0} SELECT * FROM {0}"
    )
    for table in ("monitor_ledger", "monitor_checkpoints"):
        for statement in ("UPDATE {0} SET hash = 'x'", "DELETE FROM {0}", special):
            with pytest.raises(sql.exc.DBAPIError, match="append-only"), store._engine.begin() as connection:
                connection.exec_driver_sql(statement.format(table))


def test_a_failed_transaction_leaves_nothing(store):
    note(store)
    with pytest.raises(ZeroDivisionError), store.write() as ledger:
        ledger.append("message_queued", title="t", body="b")
        raise ZeroDivisionError
    with store.read() as records:
        assert (len(list(records.entries())), records.waiting_messages()) == (2, [])


def test_eight_books_and_two_writers_each_share_one_database(tmp_path, store_settings):
    for book in range(8):
        (tmp_path / f"b{book}.toml").write_text(f'name = "b{book}"\n{store_settings}')
    stores = [Store(load_address(tmp_path / f"b{book}.toml"), tmp_path, create=True) for book in range(8)]
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(note, stores * 2, [4] * 16))
    assert {(verdict.status, verdict.entries) for verdict in map(verify_store, stores)} == {("consistent", 9)}


def test_a_store_from_a_later_release_is_refused(store, tmp_path, store_settings):
    with store._engine.begin() as connection:
        connection.execute(schema.store_format.update().values(version=schema.FORMAT_VERSION + 1))
    with pytest.raises(StoreError, match="Upgrade"):
        new_store(tmp_path, store_settings)


def test_the_key_is_private_and_its_successor_is_vouched_for(tmp_path):
    note(store := new_store(tmp_path))
    (key_file,) = (store.folder / "keys").iterdir()
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert key_file.read_bytes() not in (tmp_path / "store" / "monitor.db").read_bytes()
    first = public_key(store)
    assert rotate_key(store, "yearly") != first
    note(store)
    assert not key_file.exists()
    assert verify_store(store, Evidence(first)).anchored_through == 4


def test_a_lost_key_ends_what_it_can_vouch_for(tmp_path):
    note(store := new_store(tmp_path))
    first = public_key(store)
    store.keys.destroy(first)
    with pytest.raises(StoreError, match="--lost"):
        note(store)
    rotate_key(store, "disk failed", lost=True)
    note(store)
    verdict = verify_store(store, Evidence(first))
    assert (verdict.anchored_through, verdict.entries) == (2, 4)
    assert "lost key" in verdict.notes[0]


def test_a_key_from_the_environment_is_never_written(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "11" * 32)
    note(store := new_store(tmp_path))
    monkeypatch.setenv(NEW_KEY_VARIABLE, "22" * 32)
    rotate_key(store, "yearly")
    monkeypatch.setenv(KEY_VARIABLE, "22" * 32)
    note(store)
    assert verify_store(store).status == "consistent"
    assert not (store.folder / "keys").exists()


@given(st.text(min_size=1))
def test_any_name_gives_one_safe_folder(name):
    assert folder_name(name).replace("-", "").replace("_", "").isalnum() or set(name) <= set("-_")
    assert folder_name(name) != folder_name(name + " ")


def test_figures_that_json_lacks_are_encoded():
    assert json.loads(canonical({"b": float("inf"), "a": float("nan")})) == {"a": "nan", "b": "inf"}
