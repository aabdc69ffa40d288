"""One history of what was in force, whatever order things happen in."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from insurance_monitor.errors import InputError
from insurance_monitor.findings import Finding
from insurance_monitor.governance.audit.retention import erase_snapshots
from insurance_monitor.governance.audit.verify import verify_store
from insurance_monitor.governance.calibrations import decide_calibration, roll_back
from insurance_monitor.governance.in_force import in_force
from insurance_monitor.governance.recovery import withdraw_run
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline import scheduled
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.conclusion import result_of
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.start import start_run
from insurance_monitor.pipeline.steps import STEPS, take_step
from insurance_monitor.results.reading import read_result
from insurance_monitor.simulation import Scenario, simulate
from insurance_monitor.workflows.approval import approval_request
from insurance_monitor.workflows.evidence import read_log
from rigs.books import YEAR_END, make_book, restate, small_book

JANUARY, FEBRUARY, MARCH = date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31)


def version_on(book, *days):
    with book.store.read() as records:
        return [(in_force(records, day) or {}).get("version") for day in days]


def judged(book):
    with book.store.read() as records:
        result = read_result(book.store.objects, records.runs()[-1]["result"])
    return [(each.accident_year, each.issued_on) for each in result.figures.judged]


def test_a_skipped_month_and_a_restatement_change_no_past_date(monitored):
    days = date(2024, 2, 15), date(2024, 3, 15), date(2024, 4, 15), None
    run_month(monitored, MARCH)
    assert run_month(monitored, FEBRUARY)["calibration"]["state"] == "unused"
    assert version_on(monitored, *days) == [3, 3, 4, 4]
    assert read_log(monitored.store, "in_force")[-1]["text"] == "Put calibration 4 in force from 2024-03-31."
    restate(monitored, 1.02)
    assert run_month(monitored, MARCH)["calibration"]["in_force"]
    assert version_on(monitored, *days) == [3, 3, 4, 6]
    run_month(monitored, date(2024, 4, 30))
    assert version_on(monitored, *days, date(2024, 5, 15)) == [3, 3, 4, 7, 7]


def test_intervals_are_not_reported_as_issued_before_they_were_approved(tmp_path):
    book = make_book(tmp_path, edits=[("currency =", 'approval = "required"\ncurrency =')])
    run_month(book, YEAR_END)
    decide_calibration(book.store, 1, True, "Reviewed")
    run_month(book, JANUARY)
    assert judged(book) == [(2023, None)]


def test_a_scheduled_run_that_is_overtaken_gives_way_to_the_newer_data(monitored):
    run_id = scheduled.begin(monitored.path, FEBRUARY, "airflow")
    restate(monitored, 1.02)
    newer = run_month(monitored, FEBRUARY)
    for step in STEPS:
        scheduled.advance(monitored.path, run_id, step, "airflow")
    finished = scheduled.finish(monitored.path, run_id, "airflow", notify=False)
    assert (finished["run_id"], finished["calibration"]["in_force"]) == (newer["run_id"], True)
    assert len(read_log(monitored.store, "run_completed")) == 4


@pytest.mark.parametrize("factor", [2.5, 0.4])
def test_an_unexplained_jump_in_width_waits_for_a_person(monitored, factor):
    monitored.path.write_text(
        monitored.path.read_text() + f"[development]\ntrend = {0.95 if factor > 1 else -0.49}\n"
    )
    made = run_month(book := open_book(monitored.path), FEBRUARY)["calibration"]
    assert (made["state"], version_on(book, None)) == ("pending", [3])
    assert made["held_because"] in approval_request(book.store, 4)
    decide_calibration(book.store, 4, True, "The trend is right")
    assert run_month(book, MARCH)["calibration"]["in_force"]


def test_a_jump_that_an_alert_or_a_new_model_explains_takes_force(monitored):
    restate(monitored, 1.45)
    summary = run_month(monitored, FEBRUARY)
    assert (
        "severity" in [alert["kind"] for alert in summary["alerts"]],
        summary["calibration"]["in_force"],
    ) == (True, True)


def with_open_alert(book, segment, as_of):
    """Takes a run's steps as if last month had left a coverage alert open."""

    run = start_run(book, as_of)
    run.prior.open_alerts[:] = [Finding("coverage", "coverage", "fail", "", segment)]
    for step in STEPS:
        take_step(run, step)
    return [alert for alert in result_of(run).open_alerts if alert.kind == "coverage"], run.findings


def test_a_coverage_alert_closes_when_its_band_is_redrawn(monitored):
    assert with_open_alert(monitored, "driver_age=17-18", FEBRUARY)[0] == []


def test_an_older_years_shortfall_holds_no_coverage_alert_open(tmp_path):
    storm = pl.when(pl.col("accident_date").dt.year() == 2023).then(2).otherwise(1)
    book = make_book(tmp_path, claims=small_book().claims.with_columns(pl.col("incurred", "paid") * storm))
    run_month(book, YEAR_END)
    left, findings = with_open_alert(book, None, date(2024, 10, 31))
    assert any(each.status == "warn" and "accident year 2023" in each.message for each in findings)
    assert left == []


class Months(RuleBasedStateMachine):
    """No date up to the latest month run ever changes its calibration, and none before today by a decision."""

    source = simulate(
        Scenario(policies_per_year=500, first_year=2020, years=7, frequency=0.4, tail="short"), 3
    )
    first = date(2023, 10, 31)

    @initialize(approval=st.sampled_from(["automatic", "required"]))
    def begin(self, approval):
        self.folder = Path(tempfile.mkdtemp())
        self.book = make_book(self.folder, book=self.source, edits=[("features =", "# features =")])
        self.set_approval(approval)
        self.days = [self.first + timedelta(10 * n) for n in range(-1, 100)] + [date.today() - timedelta(1)]
        self.latest, self.answers, self.open_from = month_end(self.first, -1), {}, date.min
        self.run(1)

    def teardown(self):
        shutil.rmtree(self.folder)

    def standing(self):
        with self.book.store.read() as records:
            return [date.fromisoformat(run["as_of"]) for run in records.current_runs()]

    def pending(self):
        with self.book.store.read() as records:
            return [row["version"] for row in records.calibrations() if row["state"] == "pending"]

    @rule(approval=st.sampled_from(["automatic", "required"]))
    def set_approval(self, approval):
        self.book = replace(self.book, settings=self.book.settings.model_copy(update={"approval": approval}))

    @rule(months=st.sampled_from([1, 1, 2]))
    def run(self, months):
        """Two months on skips one."""
        self.latest = self.open_from = month_end(self.latest, months)
        run_month(self.book, self.latest)

    @rule(months_back=st.integers(0, 2))
    def restate_or_fill_in(self, months_back):
        restate(self.book, 1.01)
        run_month(self.book, month_end(self.latest, -months_back))

    @precondition(lambda self: self.pending())
    @rule(approve=st.booleans())
    def decide(self, approve):
        decide_calibration(self.book.store, version := self.pending()[0], approve, "Reviewed")
        assert (version_on(self.book, None) == [version]) == approve

    @rule()
    def roll_back(self):
        with suppress(InputError):
            assert [roll_back(self.book.store, "Too wide")["version"]] == version_on(self.book, None)

    @precondition(lambda self: self.standing())
    @rule(data=st.data())
    def withdraw(self, data):
        withdraw_run(self.book.store, data.draw(st.sampled_from(self.standing()[::-1])), "Mistaken")

    @rule(months_back=st.integers(-1, 2))
    def erase(self, months_back):
        erase_snapshots(self.book.store, month_end(self.latest, -months_back), "Retention")

    @invariant()
    def the_trail_verifies_and_the_past_stays(self):
        assert verify_store(self.book.store).status == "consistent"
        now = dict(zip(self.days, version_on(self.book, *self.days), strict=True))
        assert {
            day: version
            for day, version in self.answers.items()
            if day < self.open_from and now[day] != version
        } == {}
        self.answers, self.open_from = now, date.max
        with self.book.store.read() as records:
            states = {row["version"]: row["state"] for row in records.calibrations()}
        assert states.get(version_on(self.book, None)[0], "issued") == "issued"


TestMonths = Months.TestCase
TestMonths.settings = settings(max_examples=5, stateful_step_count=14)
