import polars as pl
import pytest

from insurance_monitor.store.frames import Frames
from insurance_monitor.store.objects import Objects

ROWS = pl.DataFrame({"a": [1.0, 2.0, None], "b": [2.0, 1.0, 0.0], "fuel": ["x", "y", "x"]}).cast(
    {"fuel": pl.Enum(["x", "y"])}
)
CHANGED = {
    "a value": ROWS.with_columns(pl.col("a") + 1e-12),
    "a blank": ROWS.fill_null(0.0),
    "columns swapped": ROWS.with_columns(a="b", b="a"),
    "a name": ROWS.rename({"a": "c"}),
    "the order": ROWS.reverse(),
    "the levels' names": ROWS.with_columns(fuel=pl.Series(["y", "z", "y"], dtype=pl.Enum(["y", "z"]))),
}


@pytest.fixture
def next_month(tmp_path):
    name = (last := Frames(Objects(tmp_path))).put(ROWS)
    return Frames(Objects(tmp_path), last.stored), name


def test_rows_that_were_stored_are_not_encoded_again(next_month, monkeypatch):
    frames, name = next_month
    monkeypatch.delattr(Objects, "put_frame")
    assert frames.put(ROWS) == name


@pytest.mark.parametrize("change", CHANGED)
def test_any_change_is_stored_as_a_first_run_would_store_it(next_month, tmp_path, change):
    frames, name = next_month
    assert frames.put(CHANGED[change]) == Frames(Objects(tmp_path / "other")).put(CHANGED[change]) != name


def test_a_damaged_object_is_mended(next_month, tmp_path):
    frames, name = next_month
    (tmp_path / name).write_bytes(b"damaged")
    assert frames.put(ROWS) == name
    assert pl.read_parquet(tmp_path / name).equals(ROWS.cast({"fuel": pl.String}))
