import gzip
import shutil
import zipfile
from datetime import date

import sqlalchemy as sql

from insurance_monitor.governance.audit.chain import Evidence
from insurance_monitor.governance.audit.held_checkpoints import read_checkpoints
from insurance_monitor.governance.audit.pack import verify_pack
from insurance_monitor.governance.audit.retention import erase_snapshots
from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.replay import replay
from insurance_monitor.workflows.evidence import export_pack, read_log
from rigs.books import YEAR_END, cli, make_book, small_book

LEDGER = "monitor_ledger"
EDITS = {
    "edit": ([f"UPDATE {LEDGER} SET entry = replace(entry, 'policies', 'polices') WHERE sequence = 4"], 4),
    "delete": ([f"DELETE FROM {LEDGER} WHERE sequence = 5"], 5),
    "insert": ([f"INSERT INTO {LEDGER} SELECT book, 0, entry, hash FROM {LEDGER} WHERE sequence = 3"], 1),
    "reorder": (
        [
            f"UPDATE {LEDGER} SET sequence = 109 - sequence WHERE sequence IN (4, 5)",
            f"UPDATE {LEDGER} SET sequence = sequence - 100 WHERE sequence > 100",
        ],
        4,
    ),
    "truncate": ([f"DELETE FROM {LEDGER} WHERE sequence > 7"], 8),
    "empty": ([f"DELETE FROM {LEDGER}"], 1),
    "signature": (["UPDATE monitor_checkpoints SET signature = public_key || public_key"], 10),
    "calibration row": (["UPDATE monitor_calibrations SET accident_year = 2020"], 9),
    "finding row": (["DELETE FROM monitor_findings WHERE position = 2"], 7),
    "invented alert": (["INSERT INTO monitor_alerts (book, alert, state) VALUES ('motor', 1, 'open')"], None),
}


def without_triggers(store, statements):
    with store._engine.begin() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql("SET session_replication_role = replica")
        else:
            for name in connection.scalars(
                sql.text("SELECT name FROM sqlite_master WHERE type = 'trigger'")
            ).all():
                connection.exec_driver_sql(f"DROP TRIGGER {name}")
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_every_edit_of_the_database_is_found_at_its_entry(tmp_path, store_settings):
    run_month(book := make_book(tmp_path, store_settings), YEAR_END)
    tables = [LEDGER, "monitor_checkpoints", "monitor_calibrations", "monitor_findings", "monitor_alerts"]
    without_triggers(book.store, [f"CREATE TABLE kept_{table} AS SELECT * FROM {table}" for table in tables])
    restore = [
        step for t in tables for step in (f"DELETE FROM {t}", f"INSERT INTO {t} SELECT * FROM kept_{t}")
    ]
    for name, (statements, entry) in EDITS.items():
        assert verify_store(book.store).status == "consistent"
        without_triggers(book.store, statements)
        verdict = verify_store(book.store)
        assert (name, verdict.status, verdict.broken_at) == (name, "broken", entry)
        without_triggers(book.store, restore)


def test_every_stored_file_is_covered(monitored):
    files = [
        path for path in monitored.store.folder.rglob("*.*") if path.parent.name not in ("keys", "locks")
    ]
    assert len(files) > 50
    for path in files:
        content = path.read_bytes()
        path.write_bytes(content + b" ")
        assert path.name in verify_store(monitored.store).message
        path.write_bytes(content)
    next(path for path in files if path.suffix == ".parquet").unlink()
    assert "is missing" in cli("audit", "verify", monitored.path, status=1)


def test_going_back_to_an_older_database_is_found_and_not_built_on(monitored):
    database = monitored.folder / "store" / "monitor.db"
    older = database.read_bytes()
    run_month(monitored, date(2024, 2, 29))
    database.write_bytes(older)
    assert "cut or rewritten" in cli("audit", "verify", monitored.path, status=1)
    assert "checkpoint was signed" in cli(
        "calibrations", "rollback", monitored.path, "--reason", "x", status=1
    )


def test_a_rewrite_under_another_key_is_found_only_by_outside_evidence(monitored):
    monitored.path.write_text(monitored.path.read_text() + '[store]\ncheckpoints = "vault"\n')
    (monitored.folder / "vault").mkdir()
    run_month(book := open_book(monitored.path), date(2024, 2, 29))
    key, held = (
        cli("audit", "public-key", book.path).strip(),
        read_checkpoints([book.folder / "vault" / "motor"]),
    )
    assert "against outside evidence" in cli("audit", "verify", book.path)
    shutil.rmtree(book.folder / "store")
    run_month(forged := make_book(book.folder), date(2024, 2, 29))
    assert [
        verify_store(forged.store, each).status for each in (None, Evidence(key), Evidence(None, held))
    ] == ["consistent", "broken", "broken"]


def test_another_books_log_is_found(monitored):
    run_month(make_book(monitored.folder / "other", '[store]\nfolder = "../store"\n', name="home"), YEAR_END)
    without_triggers(
        monitored.store, [f"DELETE FROM {LEDGER} WHERE book = 'motor'", f"UPDATE {LEDGER} SET book = 'motor'"]
    )
    assert verify_store(monitored.store).message == "Broken at entry 1: it belongs to the book 'home'."


def members_of(path):
    with zipfile.ZipFile(path) as pack:
        return {name: pack.read(name) for name in pack.namelist()}


def test_any_changed_added_or_removed_member_breaks_a_pack(monitored, tmp_path):
    cli("audit", "export", monitored.path, "--output", pack := tmp_path / "pack.zip", "--from", YEAR_END)
    members = members_of(pack)
    shutil.rmtree(monitored.folder)
    assert "Verified through" in cli(
        "audit", "verify", pack, "--public-key", members["public_key.txt"].decode()
    )
    forgeries = [members | {"extra.txt": b"x"}]
    for name in members:
        forgeries += [
            members | {name: members[name] + b" "},
            {other: members[other] for other in members if other != name},
        ]
    for forgery in forgeries:
        with zipfile.ZipFile(pack, "w") as forged:
            for name, content in forgery.items():
                forged.writestr(name, content)
        assert verify_pack(pack).status == "broken"


def test_no_policyholder_row_or_key_reaches_the_pack(monitored, tmp_path):
    (tmp_path / "pack.zip").write_bytes(export_pack(monitored.store))
    members = members_of(tmp_path / "pack.zip")
    everything = b"".join(
        gzip.decompress(content) if name.endswith(".gz") else content for name, content in members.items()
    )
    secrets = [
        *small_book().policies["policy_id"].gather_every(50),
        *small_book().claims["claim_id"].gather_every(50),
    ]
    secrets.append(next((monitored.store.folder / "keys").iterdir()).read_text())
    assert [secret for secret in secrets if secret.encode() in everything] == []


def test_erased_runs_are_named_and_the_rest_still_replay(monitored):
    before = sum(1 for _ in monitored.store.folder.glob("objects/*.parquet"))
    (erased,) = erase_snapshots(monitored.store, YEAR_END, "retention policy")
    assert erased in cli("audit", "verify", monitored.path)
    assert "was erased" in cli("audit", "replay", monitored.path, "--as-of", "2023-11-30", status=1)
    assert replay(monitored.store, YEAR_END).matches
    erase_snapshots(monitored.store, date(2030, 1, 1), "book closed")
    assert (before > 0, list(monitored.store.folder.glob("objects/*.parquet"))) == (True, [])
    assert verify_store(monitored.store).status == "consistent"


def test_replay_shows_where_figures_differ(monitored, monkeypatch):
    monkeypatch.setattr("insurance_monitor.pipeline.recalibration.WIDTH_HISTORY", 1)
    outcome = replay(monitored.store, date(2024, 1, 31))
    assert (outcome.matches, [change["name"] for change in outcome.differences]) == (
        False,
        ["comparisons"],
    )


def test_a_failed_run_is_an_event_that_quotes_nothing(monitored):
    (monitored.folder / "claims.parquet").write_bytes(b"P100000001")
    cli("run", monitored.path, "--as-of", "2024-02-29", status=2)
    failure = {"as_of": "2024-02-29", "cause": "InputError", "named": ["claims.parquet"]}
    assert read_log(monitored.store)[-1]["data"] == failure
