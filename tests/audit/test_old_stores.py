"""What an earlier release stored must open, verify, score and carry on in this one, and replay with its own."""

import io
import json
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from insurance_monitor.conformal import Calibration
from insurance_monitor.dashboard.pages import one_book
from insurance_monitor.errors import InputError
from insurance_monitor.governance.calibrations import decide_calibration, roll_back
from insurance_monitor.governance.in_force import in_force
from insurance_monitor.governance.recovery import withdraw_run
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.replay import replay
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.schema import FORMAT_VERSION
from insurance_monitor.workflows.evidence import export_pack, read_log, verify_trail
from insurance_monitor.workflows.scoring import calibration_in_force, score_file
from rigs.books import YEAR_END, cli, make_book, small_book
from tests.needs import missing
from tests.report.links import dead_links, members_of

ROOT, RELEASE_1 = Path(__file__).parents[2], "825dfe5"
DAYS = [date(2023, 12, 15), date(2024, 1, 15), date(2024, 2, 15), date(2024, 3, 15)]
# December and February, the skipped January, a rollback, and a March that awaits approval.
WITH_RELEASE_1 = f"""
import datetime, json, sys
from pathlib import Path
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.calibrations import roll_back
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.scoring import score_file
path = Path("monitor.toml")
for month in ("2023-11-30", "2023-12-31", "2024-02-29", "2024-01-31"):
    run_month(book := open_book(path), datetime.date.fromisoformat(month))
roll_back(book.store, "Too wide")
scores = [score_file(book, Path("quotes.parquet"), "severity", 0.9, "two-sided", on, {{}}) for on in {[*DAYS, None]!r}]
print(json.dumps([each.rows["upper"].to_list() for each in scores]))
path.write_text('approval = "required"\\n' + path.read_text())
run_month(open_book(path), datetime.date(2024, 3, 31))
"""


@pytest.fixture(scope="module")
def release_1(tmp_path_factory):
    """An interpreter with 0.1.0 built from this repository's history, beside today's libraries."""
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE_1], cwd=ROOT, capture_output=True)
    if archive.returncode:
        missing("This repository's history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extractall(folder / "source", filter="data")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=folder / "source", check=True
    )
    venv.create(folder / "venv", symlinks=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    zipfile.ZipFile(next(folder.glob("source/dist/*.whl"))).extractall(packages)
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "venv" / "bin" / "python"


@pytest.fixture(scope="module")
def _made_by_release_1(release_1, tmp_path_factory):
    folder = make_book(tmp_path_factory.mktemp("old")).folder
    small_book().policies.head(5).write_parquet(folder / "quotes.parquet")
    return folder, json.loads(subprocess.check_output([release_1, "-E", "-c", WITH_RELEASE_1], cwd=folder))


@pytest.fixture
def old_book(_made_by_release_1, tmp_path):
    return open_book(shutil.copytree(_made_by_release_1[0], tmp_path / "book"))


def uppers(book):
    quotes = book.folder / "quotes.parquet"
    return [
        score_file(book, quotes, "severity", 0.9, "two-sided", on, {}).rows["upper"].to_list()
        for on in [*DAYS, None]
    ]


def test_a_store_of_format_1_scores_past_dates_as_it_did_and_carries_on(old_book, _made_by_release_1):
    then = _made_by_release_1[1]
    assert (uppers(old_book), len({str(each) for each in then})) == (then, 4)
    assert "Calibrated as of 2024-03-31" in cli("calibrations", "list", old_book.path)
    assert "Cost by accident year" in one_book(old_book.store)
    decide_calibration(old_book.store, 5, True, "Reviewed")
    april = run_month(old_book, date(2024, 4, 30))
    assert (april["status"], april["alerts"]) == ("completed", [])
    assert not [warning for warning in april["warnings"] if "reported up to" in warning]
    assert roll_back(old_book.store, "Second thoughts")["as_of"] == "2024-01-31"
    withdraw_run(old_book.store, date(2024, 1, 31), "Mistaken")
    assert uppers(old_book)[:-1] == then[:-1]
    with old_book.store.read() as records:
        assert in_force(records)["as_of"] == "2023-12-31"
    (old_book.folder / "pack.zip").write_bytes(pack := export_pack(old_book.store))
    assert dead_links(members_of(pack)) == []
    assert {verify_trail(old_book.folder / each).status for each in ("monitor.toml", "pack.zip")} == {
        "consistent"
    }


def test_an_old_run_replays_with_its_own_release_after_migration_and_later_runs(old_book, release_1):
    run_month(old_book, date(2024, 4, 30))
    said = cli("audit", "replay", old_book.path, "--as-of", YEAR_END, status=1)
    assert "release 0.1.0" in said and f"polars=={pl.__version__}" in said and "tamper" not in said.lower()
    outcome = cli("audit", "replay", old_book.path, "--as-of", YEAR_END, "--python", release_1, "--json")
    assert (outcome["matches"], outcome["result_digest"]) == (True, outcome["recorded_digest"])
    with pytest.raises(InputError, match=r"has release 0\.1\.0"):
        replay(old_book.store, date(2024, 4, 30), python=release_1)
    assert replay(old_book.store, date(2024, 4, 30), python=Path(sys.executable)).matches
    (planted := old_book.store.folder / "python").symlink_to(release_1)
    with pytest.raises(InputError, match="inside the store"):
        replay(old_book.store, YEAR_END, python=planted)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_kept_store_opens_and_verifies(version, tmp_path, release_1):
    with tarfile.open(Path(__file__).with_name("stores") / f"format-{version}.tar.xz") as kept:
        kept.extractall(tmp_path, filter="data")
    store = open_store(tmp_path / "store")
    assert {verify_trail(tmp_path / path).status for path in ("store", "store/pack.zip")} == {"consistent"}
    assert read_log(store)[-1]["text"].startswith("Changed the signing key")
    row, _ = calibration_in_force(store)
    assert Calibration.from_json(store.objects.get_json(row["file"])).years == (2022, 2023)
    assert "Cost by accident year" in one_book(store)
    if version == 1:  # another processor may round the last digit the other way
        for difference in replay(store, date(2024, 1, 31), python=release_1).differences:
            assert difference["after"] == pytest.approx(difference["before"], rel=1e-4), difference["name"]
