"""What the dashboard says of a book, without Airflow's servers."""

from dataclasses import replace
from datetime import date

import pytest

from insurance_monitor.dashboard.pages import Visit, all_books, audit_log, one_book
from insurance_monitor.dashboard.standing import standing_of
from insurance_monitor.errors import InputError
from insurance_monitor.governance.alerts.lifecycle import decide_alert
from insurance_monitor.governance.audit.last_check import verify_and_note
from insurance_monitor.governance.calibrations import roll_back
from insurance_monitor.governance.daily import daily_care
from insurance_monitor.governance.recovery import withdraw_run
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.report.wording.indication import percent

NOVEMBER, JANUARY, FEBRUARY = date(2023, 11, 30), date(2024, 1, 31), date(2024, 2, 29)


def labels(standing):
    return [label for _, label in standing.states]


def test_green_needs_a_recent_run_a_checked_trail_and_enough_data(monitored):
    assert {"Out of date", "Trail not checked"} <= set(labels(standing_of(monitored.store)))
    verify_and_note(monitored.store)
    standing = standing_of(monitored.store)

    def recent(**advice):
        answer = replace(standing.answer, advice=[replace(standing.answer.advice[0], **advice)])
        return replace(standing, last=standing.last | {"as_of": str(date.today())}, answer=answer)

    assert recent(action="keep", is_tested=True).states == [("pass", "Checked and fine")]
    assert labels(recent(action="keep", is_tested=False)) == ["Too little data"]
    assert labels(recent(action=None)) == ["No indication"]
    assert labels(recent(action="rebase", is_tested=True)) == ["Change advised"]


def test_the_list_gives_the_runs_figure_and_how_it_moved(monitored, summaries):
    page = all_books({"gone": monitored.folder / "gone" / "monitor.toml", "motor": monitored.path})
    before, now = (percent(each["indication"]["change"]) for each in summaries[-2:])
    assert f"{now}</span>" in page
    assert f"On 31 December 2023 the indication was {before}" in page
    assert page.rindex(">motor<") < page.rindex(">gone<")


@pytest.mark.parametrize(("month", "is_quoted"), [(JANUARY, True), (NOVEMBER, False)])
def test_a_broken_trail_shows_no_figure_until_it_is_restored(monitored, month, is_quoted):
    report = next(monitored.store.folder.glob(f"reports/{month}*/report.html"))
    recorded = report.read_bytes()
    report.write_text("Nothing to see")
    assert bool(standing_of(monitored.store).broken) is is_quoted
    assert "Broken at entry" in audit_log(monitored.store, "", "", None, None, None)
    for page in (all_books({"motor": monitored.path}), one_book(monitored.store, Visit({"edit", "run"}))):
        assert "Trail broken" in page and "<form" not in page and "the indication was" not in page
    report.write_bytes(recorded)
    verify_and_note(monitored.store)
    assert not standing_of(monitored.store).broken


def test_a_failure_stays_beside_its_own_month(monitored):
    claims = monitored.folder / "claims.parquet"
    whole = claims.read_bytes()
    claims.write_bytes(b"P100000001")
    with pytest.raises(InputError):
        run_month(monitored, FEBRUARY)
    claims.write_bytes(whole)
    run_month(monitored, JANUARY)
    page = all_books({"motor": monitored.path})
    assert "The run as of 29 February 2024 failed." in page and "The error names claims.parquet." in page


def test_notes_add_up(monitored):
    daily_care(monitored.store, "NO_URLS", FEBRUARY, "test")
    for person in ("Ann", "Bo"):
        decide_alert(monitored.store, 1, "acknowledged", f"<i>{person}'s", actor=person)
    page = one_book(monitored.store)
    assert "by Ann: &lt;i&gt;Ann" in page and "by Bo: &lt;i&gt;Bo" in page


def test_a_form_sent_twice_acts_once(monitored):
    roll_back(monitored.store, "Too wide", version=3)
    with pytest.raises(InputError, match="not in force now"):
        roll_back(monitored.store, "Too wide", version=3)
    with pytest.raises(InputError, match="nothing was withdrawn"):
        withdraw_run(monitored.store, JANUARY, "Mistaken", version=2)
