"""Backups, copies, lost files and mistaken runs: the trail says what happened, and the book goes on."""

import gzip
import os
import shutil
import stat
import zipfile
from datetime import date, timedelta
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostRegressor

from insurance_monitor.errors import ConfigError, InputError, StoreError, TamperError
from insurance_monitor.governance.audit.retention import erase_snapshots
from insurance_monitor.governance.in_force import in_force
from insurance_monitor.governance.recovery import record_loss, record_move, withdraw_run
from insurance_monitor.pipeline import scheduled
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.replay import replay
from insurance_monitor.store.objects import write_whole
from insurance_monitor.workflows.evidence import export_pack, read_log, verify_trail
from rigs.books import YEAR_END, cli, make_book, restate, small_book
from tests.audit.test_tampering import without_triggers

NOVEMBER, JANUARY, FEBRUARY = date(2023, 11, 30), date(2024, 1, 31), date(2024, 2, 29)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.json")}


def failed(book):
    with book.store.read() as records:
        return records.last_attempt_failed()


def test_a_restored_backup_overwrites_no_outside_checkpoint_and_needs_a_reason(tmp_path):
    book, vault = make_book(tmp_path, '[store]\ncheckpoints = "vault"\n'), tmp_path / "vault"
    with pytest.raises(ConfigError, match="not there"):
        run_month(book, NOVEMBER)
    vault.mkdir()
    run_month(book, NOVEMBER)
    shutil.copytree(tmp_path / "store", tmp_path / "backup")
    run_month(book, YEAR_END)
    held = contents(vault)
    shutil.rmtree(tmp_path / "store")
    shutil.copytree(tmp_path / "backup", tmp_path / "store")
    restate(book, 1.05)
    assert "record-loss" in cli("run", book.path, "--as-of", YEAR_END, status=1)
    assert (verify_trail(book.path).status, contents(vault)) == ("broken", held)

    cli("audit", "record-loss", book.path, "--reason", "Restored after a disk failure")
    assert run_month(book, YEAR_END)["status"] == "completed"
    said = cli("audit", "verify", book.path)
    assert "has been lost" in said and "Restored after a disk failure" in said
    assert held.items() < contents(vault).items()
    shutil.rmtree(vault)
    assert "not there" in cli("audit", "verify", book.path, status=2)
    vault.mkdir()
    assert "holds no checkpoint" in cli("audit", "verify", book.path, status=2)
    assert "holds no checkpoint" in cli(
        "audit", "verify", book.path, "--checkpoint", vault / "typo", status=2
    )


def test_a_book_goes_on_once_the_loss_of_a_months_files_is_recorded(monitored, tmp_path):
    shutil.copytree(folder := monitored.store.folder, tmp_path / "backup")
    lost = run_month(monitored, FEBRUARY)["run_id"]
    shutil.rmtree(folder)
    shutil.copytree(tmp_path / "backup", folder)
    with pytest.raises(TamperError, match="record-loss"):
        run_month(monitored, date(2024, 3, 31))
    assert record_loss(monitored.store, "Files restored from January").unreplayable == [lost]
    with pytest.raises(InputError, match="Nothing is lost"):
        record_loss(monitored.store, "Twice")

    score = ("score", monitored.path, monitored.folder / "policies.parquet", "--output", tmp_path / "out.csv")
    assert "calibration 3 of 2024-01-31" in cli(*score)
    assert "recorded as lost" in cli(*score, "--on", "2024-03-15", status=2)
    march = run_month(monitored, date(2024, 3, 31))
    assert any("erased or lost" in warning for warning in march["warnings"])
    assert replay(monitored.store, date(2024, 3, 31)).matches
    assert run_month(monitored, FEBRUARY)["version"] == 2
    (tmp_path / "pack.zip").write_bytes(export_pack(monitored.store))
    for trail in (monitored.path, tmp_path / "pack.zip"):
        verdict = verify_trail(trail)
        assert (verdict.status, lost in verdict.notes[0]) == ("consistent", True)


def test_one_months_missing_page_blocks_only_its_own_pack(monitored, summaries):
    (monitored.store.folder / "reports" / summaries[0]["run_id"] / "evidently.html").unlink()
    assert export_pack(monitored.store, first=YEAR_END)
    with pytest.raises(TamperError, match="is missing"):
        export_pack(monitored.store)


def test_a_damaged_object_is_mended_by_a_run_that_holds_its_bytes(monitored):
    with monitored.store.read() as records:
        snapshot = monitored.store.objects.get_json(records.runs()[-1]["inputs"])["snapshot"]
    (monitored.store.folder / snapshot["tables"]["policies"]["2020-01-01"]).write_bytes(b"rot")
    run_month(monitored, FEBRUARY)
    assert replay(monitored.store, FEBRUARY).matches
    assert verify_trail(monitored.path).status == "consistent"


def test_a_copy_of_the_folder_cannot_write_to_the_originals_ledger(tmp_path, postgres):
    run_month(
        book := make_book(tmp_path / "live", f'[store]\ndatabase = "{postgres.new_database()}"\n'), NOVEMBER
    )
    copy = open_book(shutil.copytree(book.folder, tmp_path / "copy"))
    with pytest.raises(StoreError, match="is a copy"):
        run_month(copy, YEAR_END)
    assert (verify_trail(book.path).status, failed(book)) == ("consistent", False)
    renamed = open_book(book.folder.rename(tmp_path / "renamed"))
    assert run_month(renamed, NOVEMBER)["version"] == 1
    record_move(copy.store, "New server")
    assert run_month(copy, YEAR_END)["status"] == "completed"
    with pytest.raises(StoreError, match="is a copy"):
        run_month(renamed, JANUARY)


def test_replay_starts_from_the_ledger(monitored, summaries):
    november = "(SELECT {0} FROM monitor_runs WHERE as_of = '2023-11-30')"
    edit = "UPDATE monitor_ledger SET entry = replace(entry, 'run_completed', 'run_blocked')"
    swapped = ", ".join(f"{name} = {november.format(name)}" for name in ("inputs", "result", "result_digest"))
    without_triggers(monitored.store, [f"UPDATE monitor_runs SET {swapped} WHERE as_of = '2023-12-31'"])
    outcome = replay(monitored.store, YEAR_END)
    assert (outcome.run_id, outcome.result_digest) == (summaries[1]["run_id"], summaries[1]["result_digest"])
    without_triggers(monitored.store, [edit])
    with pytest.raises(TamperError, match="has been edited"):
        replay(monitored.store, YEAR_END)


def test_erasure_takes_a_models_levels_and_the_next_run_says_what_it_cannot_check(tmp_path):
    codes = np.array([f"ZX{n:03d}Q" for n in range(400)])
    policies = small_book().policies
    policies = policies.with_columns(postcode=np.random.default_rng(0).choice(codes, policies.height))
    model = CatBoostRegressor(
        5, loss_function="Poisson", verbose=False, allow_writing_files=False, cat_features=["postcode"]
    )
    model.fit(policies.select("postcode", "driver_age").to_pandas(), policies["pred_frequency"].to_numpy())
    model.save_model(tmp_path / "f.cbm")
    run_month(
        book := make_book(tmp_path, policies=policies, edits=[('"pred_frequency"', '"f.cbm"')]), NOVEMBER
    )
    erase_snapshots(book.store, date.today(), "Retention")
    with zipfile.ZipFile(BytesIO(export_pack(book.store))) as pack:
        members = {name: pack.read(name) for name in pack.namelist()}
    members |= {str(file): file.read_bytes() for file in book.store.folder.glob("objects/*.gz")}
    everything = b"".join(
        gzip.decompress(each) if name.endswith(".gz") else each for name, each in members.items()
    )
    assert sum(code.encode() in everything for code in codes) < 40  # tables name the commonest few
    assert any("could not be looked for" in warning for warning in run_month(book, YEAR_END)["warnings"])


def test_a_date_after_today_is_refused_everywhere(monitored):
    tomorrow, before = date.today() + timedelta(1), read_log(monitored.store)
    assert "after today" in cli("run", monitored.path, "--as-of", "2042-01-31", status=2)
    assert "after today" in cli(
        "backfill", monitored.path, "--from", FEBRUARY, "--to", "2042-01-31", status=2
    )
    with pytest.raises(InputError, match="after today"):
        scheduled.begin(monitored.path, tomorrow, "airflow")
    assert read_log(monitored.store) == before


def test_a_withdrawn_run_takes_its_alerts_and_calibration_with_it(monitored):
    low = pl.col("pred_frequency") * pl.when(pl.col("fuel") == "Electric").then(0.4).otherwise(1)
    small_book().policies.with_columns(low).write_parquet(monitored.folder / "policies.parquet")
    assert run_month(monitored, date(2024, 11, 30))["alerts"]
    cli("withdraw", monitored.path, "--as-of", "2024-11-30", "--reason", "Wrong date and file")
    with monitored.store.read() as records:
        assert (records.alerts(), in_force(records)["as_of"]) == ([], "2024-01-31")
        assert in_force(records, date(2024, 12, 15))["as_of"] == "2024-11-30"
    with pytest.raises(InputError, match="No run as of 2024-11-30 stands"):
        withdraw_run(monitored.store, date(2024, 11, 30), "Twice")
    february = run_month(monitored, FEBRUARY)
    assert february["calibration"]["in_force"]
    # February knows nothing of November, so to it the lowered predictions are a new and untested model.
    assert any("Earlier claims fit the old model" in warning for warning in february["warnings"])


@pytest.mark.parametrize("fault", ['line = "motr"', "not toml ["])
def test_a_book_file_that_cannot_be_read_is_a_failure_until_a_good_rerun(monitored, fault):
    text = monitored.path.read_text()
    monitored.path.write_text(text.replace('line = "motor_damage"', fault))
    assert scheduled.data_has_arrived(monitored.path, JANUARY)
    cli("run", monitored.path, "--as-of", JANUARY, status=2)
    assert failed(monitored)
    monitored.path.write_text(text)
    assert (run_month(monitored, JANUARY)["version"], failed(monitored)) == (1, False)


def test_a_whole_number_too_large_for_json_is_a_setting_like_any_other(tmp_path):
    book = make_book(tmp_path, f"[intervals]\nmin_points = {2**60 + 1}\n")
    assert run_month(book, YEAR_END)["status"] == "completed"
    assert replay(book.store, YEAR_END).matches


@pytest.mark.parametrize(("umask", "widest"), [(0o077, 0o600), (0o022, 0o640)])
def test_files_are_no_wider_than_the_umask_or_what_they_replace(tmp_path, umask, widest):
    before = os.umask(umask)
    try:
        with make_book(tmp_path).store.write() as ledger:
            ledger.append("store_moved", reason="Test")
        (tmp_path / "store" / "private").touch(mode=0o600)
        write_whole(tmp_path / "store" / "private", b"rows", mode=0o644)
    finally:
        os.umask(before)
    modes = {
        file.name: stat.S_IMODE(file.stat().st_mode)
        for file in (tmp_path / "store").rglob("*")
        if file.is_file()
    }
    assert (modes["monitor.db"], modes["private"], max(modes.values())) == (widest, 0o600, widest)
