import polars as pl
import pytest
from openpyxl import load_workbook

from rigs.books import cli, small_book

QUOTES = """\
ref;Start Date;End Date;pred_frequency;pred_severity
=1+1;01/01/2024;31/12/2024;0,5;1000
007;01/01/2024;01/07/2024;0,5;1000
"""


def score(book, rows, *options, output="out.csv", status=0):
    (book.folder / "quotes.csv").write_text(rows)
    said = cli(
        "score",
        book.path,
        book.folder / "quotes.csv",
        "--output",
        book.folder / output,
        *options,
        status=status,
    )
    return pl.read_csv(book.folder / output) if output.endswith(".csv") and not status else said


def test_rows_come_back_in_order_with_intervals_for_their_whole_cover(monitored):
    scored = score(monitored, QUOTES, "--level", "0.99")
    assert scored["ref"].to_list() == ["'=1+1", "007"]
    assert scored["point"].to_list() == pytest.approx([500, 250])
    assert scored["upper"][0] > scored["upper"][1] > 500
    assert score(monitored, QUOTES, "--target", "severity")["point"].to_list() == [1000, 1000]


def test_text_stays_text_in_excel(monitored):
    score(monitored, QUOTES, output="out.xlsx")
    cells = load_workbook(monitored.folder / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells[1:]] == [("=1+1", "s"), ("007", "s")]


def test_the_intervals_hold_on_next_years_true_claims(monitored):
    claims = small_book().accidents.filter(pl.col("accident_date").dt.year() == 2024)
    scored = score(monitored, small_book().policies[claims["cover"]].write_csv(), "--target", "severity")
    assert claims["ultimate"].is_between(scored["lower"], scored["upper"]).mean() == pytest.approx(
        0.9, abs=0.035
    )


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (
            QUOTES.replace("0,5;1000\n007", "0;1000\n007"),
            [],
            "row 2: every row needs a positive prediction in pred_frequency",
        ),
        (QUOTES.replace("31/12", "01/12"), [], "--day-first"),
        (QUOTES, ["--level", "90"], "between 0 and 1"),
        (QUOTES, ["--on", "2020-01-01"], "No calibration is in force on 2020-01-01"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_the_fix(monitored, rows, options, message):
    assert message in score(monitored, rows, *options, status=2)
    assert not (monitored.folder / "out.csv").exists()
