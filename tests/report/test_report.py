import re
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from openpyxl import load_workbook

from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.report import formats
from rigs.books import YEAR_END, make_book, small_book
from tests.browser import HOSTILE, HOSTILE_FEATURE, browser_page, with_hostile_text


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A book whose name, feature and level all try to be code, and whose new business has changed."""
    switched = (pl.col("start_date") >= date(2023, 7, 1)) & (pl.int_range(pl.len()) % 2 == 0)
    policies = small_book().policies.with_columns(
        fuel=pl.when(switched).then(pl.lit("Electric")).otherwise(pl.col("fuel").cast(pl.String))
    )
    book = make_book(
        tmp_path_factory.mktemp("hostile"),
        name=HOSTILE,
        policies=with_hostile_text(policies),
        edits=HOSTILE_FEATURE,
    )
    return Path(run_month(book, YEAR_END)["report"])


def test_the_report_is_self_contained_and_shows_text_as_text(report):
    with browser_page("file://") as page:
        page.goto(report.as_uri())
        assert page.locator("h1").inner_text() == HOSTILE
        assert f"Mix in ={HOSTILE}" in page.locator(".verdict").inner_text()
        assert (page.locator("script, img").count(), page.locator("svg").count() >= 10) == (0, True)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert not re.search(r"\b(None|nan|inf)\b", page.locator("main").text_content())


def test_evidently_runs_no_users_text_and_agrees_with_us(report):
    with browser_page("file://", "data:", "blob:") as page:
        page.goto(report.with_name("evidently.html").as_uri())
        page.get_by_text("(1 out of 7)").wait_for()
        assert page.locator("img[src=x]").count() == 0
        assert page.locator("h1").first.inner_text().startswith(f"{HOSTILE}: the mix of new business")
        assert "Dataset Drift" not in page.locator("body").inner_text()
        page.locator("tbody tr button").first.click()
        page.locator(".xtick").first.wait_for()
        assert (bins := page.locator(".xtick").all_text_contents()) == sorted(bins)
        assert report.with_name("evidently.html").stat().st_size < 500_000  # its viewer is shared
        page.get_by_role("link", name="Back to the monthly report").click()
        page.wait_for_url(report.as_uri())


def test_the_workbook_has_the_reports_numbers_and_no_formula(report):
    workbook = load_workbook(report.with_name("tables.xlsx"))
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if cell.value == f"={HOSTILE}"} == {"s"}
    header, *years = workbook["Ultimates"].values
    assert formats.money("£")(years[-1][header.index("Ultimate")]) in report.read_text()


def test_numbers_are_written_one_way():
    assert [formats.money("£", short=True)(x) for x in (999_600, -12_345, 80.4, None)] == [
        "£1m",
        "−£12.3k",
        "£80",
        "–",
    ]
    assert (formats.change(-0.0001), formats.percent("inf"), formats.money("CHF")(1234.5)) == (
        "0.0%",
        "–",
        "CHF 1,234",
    )
