import polars as pl

from insurance_monitor.pipeline.monthly import backfill
from rigs.books import YEAR_END, make_book, small_book


def test_amounts_before_the_first_valuation_are_not_calibrated_as_zeros(tmp_path):
    known = small_book().claims.filter(pl.col("valuation_date") <= YEAR_END).sort("valuation_date")
    book = make_book(
        tmp_path,
        "[development]\npattern = [0.85, 0.99, 1]\n",
        claims=known.unique("claim_id", keep="last").drop("valuation_date"),
        edits=[('"claims.parquet"', '"claims.parquet"\nshape = "current"')],
    )
    (summary,) = backfill(book, YEAR_END, YEAR_END)
    assert summary["calibration"]["accident_year"] == 2023
    assert not summary["alerts"]
    assert "Only counts are judged in 2023" in (book.folder / summary["report"]).read_text()
