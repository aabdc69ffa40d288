"""A book through an alert, decisions and a blocked month, read as its store, its dashboard and its packs show it."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from openpyxl import load_workbook

from insurance_monitor.governance.alerts.lifecycle import decide
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.report.context import context_of
from insurance_monitor.report.sections.headline import CARRIED, headline
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.workflows.evidence import export_pack, recorded_report, verify_trail
from rigs.books import make_book, restate
from tests.browser import browser_page
from tests.report.links import dead_links, members_of

NOVEMBER, DECEMBER, JANUARY = date(2023, 11, 30), date(2023, 12, 31), date(2024, 1, 31)
DRIFT = Drift("frequency", date(2023, 3, 1), 1.4)


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    scenario = Scenario(4_000, 2019, 6, frequency=0.3, tail="short", drifts=(DRIFT,))
    book = make_book(tmp_path_factory.mktemp("months"), book=simulate(scenario, seed=1))
    summaries = [run_month(book, NOVEMBER)]
    with book.store.write("anna") as ledger:
        (alert,) = (each["alert"] for each in ledger.alerts() if each["kind"] == "frequency")
        decide(ledger, alert, "acknowledged", "A rate review is booked")
        decide(ledger, alert, "resolved", "We take it for chance")
    claims = pl.read_parquet(book.folder / "claims.parquet")
    restate(book, 100)
    summaries.append(run_month(book, DECEMBER))
    claims.write_parquet(book.folder / "claims.parquet")
    summaries.append(run_month(book, JANUARY))
    assert [each["status"] for each in summaries] == ["completed", "blocked", "completed"]
    return book.store, [Path(each["report"]) for each in summaries]


@pytest.fixture(scope="module")
def tables(months):
    """January's, by sheet, as rows of cells by header."""
    sheets = {each.title: list(each.values) for each in load_workbook(months[1][-1].with_name("tables.xlsx"))}
    return {name: [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for name, rows in sheets.items()}


@pytest.mark.parametrize("name", ["Development since the last run", "From reported to ultimate"])
def test_a_total_is_the_sum_of_the_rows_above_it(tables, name):
    *rows, total = tables[name]
    amounts = {header: cell for header, cell in total.items() if isinstance(cell, int | float)}
    assert len(amounts) >= 4
    assert amounts == pytest.approx(
        {header: sum(row[header] for row in rows) for header in amounts}, abs=0.01
    )


def test_the_factors_shown_lead_to_the_ultimates(tables):
    ultimates = [row["Ultimate"] for row in tables["Ultimates"]]
    walked = [
        row["Reported"] * row["Pattern's factor"] + row["Other adjustments"]
        for row in tables["From reported to ultimate"][:-1]
    ]
    *triangle, links = tables["Incurred triangle"]
    latest = [
        [v for header, v in row.items() if "months" in header and v is not None][-1] for row in triangle
    ]
    assert walked == pytest.approx(ultimates)
    assert [
        each * row["Latest to ultimate"] for each, row in zip(latest, triangle, strict=True)
    ] == pytest.approx(ultimates)
    assert links["1 months"] is None
    assert all(row["Paid"] - 0.01 <= row["90% from"] <= row["Ultimate"] for row in tables["Ultimates"])


def test_levels_are_actual_over_expected_and_the_walk_ends_at_the_indication(tables):
    for row in (each for each in tables["Actual against expected"] if each["Actual"]):
        assert row["Actual"] / row["Expected"] - 1 == pytest.approx(row["Against the model"], abs=5e-4)
    factors = pl.Series([row["Factor"] for row in tables["The walk to the indication"]])
    assert factors.product() - 1 == pytest.approx(tables["The indication"][0]["Indicated change"])


def test_the_workbook_has_formats_notes_and_whole_names(months, tables):
    sheet = load_workbook(months[1][-1].with_name("tables.xlsx"))["Ultimates"]
    styles = {header.value: cell.number_format for header, cell in zip(sheet[1], sheet[2], strict=True)}
    assert [styles[each] for each in ("Accident year", "Ultimate", "Developed")] == [
        "General",
        '"£"#,##0',
        "0.0%",
    ]
    assert [row["Sheet"] for row in tables["Contents"]] == list(tables)[1:]
    assert not [
        row
        for row in tables["Contents"]
        if row["Table"].startswith(row["Sheet"] + " ") and len(row["Table"]) > 31
    ]
    assert any("Ranges are 90%" in (row["Notes"] or "") for row in tables["Contents"])


def test_a_reader_can_trace_the_tiles_see_what_moved_print_and_go_back(months):
    november, _, january = months[1]
    with browser_page("file://") as page:
        page.goto(january.as_uri())
        for tile in page.locator(".tile").all():
            table = page.locator(tile.locator("a").get_attribute("href") + " + div").inner_text()
            value = tile.locator("strong").inner_text()
            assert value in table or "£" in value  # which a tile rounds
        text = page.locator("main").inner_text()
        for words in (
            "Blocked: 31 December 2023",
            "Opened and closed in between: data quality",
            "anna resolved the alert on frequency: We take it for chance",
            "Opened again after a decision to resolve it: frequency",
            "frequency against model from +",
            "Alert on frequency: frequency against the model",
            "Onset",
        ):
            assert words in text
        assert re.search(
            r"For accidents of 2023, the intervals are (good|too narrow|perhaps too narrow|too wide)", text
        )

        assert page.locator("table:visible").count() < page.locator("table").count()
        page.emulate_media(media="print")
        assert page.locator("table:visible").count() == page.locator("table").count()
        smallest = (
            "each => Math.min(...each.map(e => parseFloat(getComputedStyle(e).fontSize) * e.currentCSSZoom))"
        )
        assert page.locator("td, p, li").evaluate_all(smallest) >= 12  # pixels, which is 9 pt
        page.emulate_media(media="screen")

        page.get_by_role("link", name="31 December 2023 (blocked)").click()
        page.get_by_role("link", name="30 November 2023").click()
        page.wait_for_url(november.as_uri())
        page.get_by_role("link", name="Every month").click()
        assert [each[1:] for each in page.locator(".badge").all_inner_texts()][1] == "Blocked"
        assert "1, made as of 30 November 2023" in page.locator("tbody tr").first.inner_text()


def test_an_alert_that_is_only_carried_on_says_that_its_figures_are_old(months):
    store = months[0]
    with store.read() as records:
        report = context_of(store.objects, records.runs()[-1])
    doubts = [replace(each, status="warn") for each in report.result.findings]
    carried = replace(report, result=replace(report.result, findings=doubts))
    for each, is_old in ((report, False), (carried, True)):
        assert {CARRIED in alert.message for _, alert in headline(each).alerts} == {is_old}


def test_no_link_is_dead_in_the_store_or_as_the_dashboard_serves_it(months):
    store = months[0]
    paths = [each for each in (store.folder / "reports").rglob("*") if each.is_file()]
    files = {each.relative_to(store.folder).as_posix(): each.read_bytes() for each in paths}
    assert dead_links(files) == []
    assert all(page.startswith(recorded_report(store, name)) for name, page in files.items())


@pytest.mark.parametrize("first", [None, JANUARY])
def test_no_link_is_dead_in_a_pack_of_any_months(months, first, tmp_path):
    (tmp_path / "pack.zip").write_bytes(pack := export_pack(months[0], first))
    members = members_of(pack)
    assert dead_links(members) == []
    assert verify_trail(tmp_path / "pack.zip").status == "consistent"
    assert (b"Blocked</span>" in members["index.html"]) == (first is None)
    assert any(b"is not in this pack" in page for page in members.values()) == bool(first)
