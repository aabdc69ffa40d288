"""What an earlier release stored must open, verify and replay in this one."""

import tarfile
from datetime import date
from pathlib import Path

import pytest

from insurance_monitor.conformal import Calibration
from insurance_monitor.pipeline.evidence import read_log, verify_trail
from insurance_monitor.pipeline.replay import replay
from insurance_monitor.pipeline.scoring import calibration_in_force
from insurance_monitor.pipeline.stores import open_store
from insurance_monitor.store.schema import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_kept_store_opens_verifies_and_replays(version, tmp_path):
    with tarfile.open(Path(__file__).with_name("stores") / f"format-{version}.tar.xz") as kept:
        kept.extractall(tmp_path, filter="data")
    store = open_store(tmp_path / "store")
    assert {verify_trail(tmp_path / path).status for path in ("store", "store/pack.zip")} == {"consistent"}
    assert read_log(store)[-1]["text"].startswith("Changed the signing key")
    row, _ = calibration_in_force(store)
    assert Calibration.from_json(store.objects.get_json(row["file"])).years == (2022, 2023)
    for as_of in (date(2023, 12, 31), date(2024, 1, 31)):
        # Another processor may round the last digit the other way.
        for difference in replay(store, as_of).differences:
            assert difference["after"] == pytest.approx(difference["before"], rel=1e-4), difference["name"]
