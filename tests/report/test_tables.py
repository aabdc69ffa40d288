import os
from decimal import Decimal

import polars as pl
import pytest
from openpyxl import load_workbook

from insurance_monitor.errors import InputError
from insurance_monitor.report.tables import write_table

IDS = [123456789012345678, 123456789012345679]
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "+447700900123"]
HARMLESS = ["-5", "-0,5", "-1,234.50", "-1e-5", "-£5", "-", "a=b", None]


@pytest.mark.parametrize("kind", [pl.Int64, pl.UInt64, pl.String, pl.Decimal(20, 0)])
def test_long_ids_stay_exact_in_excel(kind, tmp_path):
    amount = pl.Series([Decimal("1234567.5")] * 2, dtype=pl.Decimal(38, 10))
    rows = pl.DataFrame({"id": pl.Series(IDS).cast(kind), "short": ["1", "2"], "amount": amount})
    write_table(rows, tmp_path / "out.xlsx")
    _, *cells = load_workbook(tmp_path / "out.xlsx").active.values
    assert cells == [(str(IDS[0]), 1, 1234567.5), (str(IDS[1]), 2, 1234567.5)]


def test_a_cell_too_long_for_excel_is_named(tmp_path):
    with pytest.raises(InputError, match="Row 3, column 'note'"):
        write_table(pl.DataFrame({"note": ["x" * 32_767, "x" * 32_768]}), tmp_path / "out.xlsx")


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum([*FORMULAS, *HARMLESS[:-1]])])
def test_no_text_in_a_csv_file_is_a_formula_and_parquet_is_exact(kind, tmp_path):
    rows = pl.DataFrame({"=name": pl.Series(FORMULAS + HARMLESS, dtype=kind)}).with_columns(lower=-1.5)
    write_table(rows, tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv").to_dict(as_series=False) == {
        "'=name": [f"'{text}" for text in FORMULAS] + HARMLESS,
        "lower": [-1.5] * rows.height,
    }
    write_table(rows, tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet").equals(rows)


def test_rows_are_no_more_readable_than_the_umask_or_the_file_they_replace(tmp_path):
    rows, new, old = pl.DataFrame({"id": [1]}), tmp_path / "new.csv", tmp_path / "old.csv"
    old.touch(0o600)
    write_table(rows, old)
    umask = os.umask(0o077)
    try:
        write_table(rows, new)
    finally:
        os.umask(umask)
    assert [path.stat().st_mode & 0o777 for path in (new, old)] == [0o600, 0o600]
