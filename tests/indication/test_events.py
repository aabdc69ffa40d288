"""Storms and lulls are set apart, and come back only as a load."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from insurance_monitor.checks.events.apart import set_apart
from insurance_monitor.checks.events.spikes import find_spikes
from insurance_monitor.config.book import validated
from insurance_monitor.config.events import EventSettings
from insurance_monitor.development.calendar import Calendar
from insurance_monitor.errors import ConfigError
from insurance_monitor.periods import Window
from insurance_monitor.simulation import Drift, storm
from tests.drift.books import scaled
from tests.indication.books import AS_OF, advised, book

HAIL, LOCKDOWN = date(2021, 9, 28), Drift("frequency", date(2021, 3, 1), 0.5, date(2021, 6, 30))


def declared(first, last):
    return EventSettings.model_validate({"name": "Hail", "from": first, "to": last})


@pytest.mark.parametrize("tail", ["short", "long"])
def test_a_storm_is_dated_costed_and_changes_no_price(tail):
    found = advised(book(storm(HAIL, 0.35), tail=tail).experience(AS_OF))
    (event,) = found.events.listed
    assert (event.first, event.last, event.origin) == (HAIL, date(2021, 9, 30), "spike")
    assert event.excess_claims == pytest.approx(0.35 * 2_900, rel=0.25)
    assert np.expm1(found.events.loads["frequency"].value) == pytest.approx(0.35 / 4.5, rel=0.25)
    assert found.indication.action == "keep"
    assert not [each for each in found.findings if each.status == "fail"]


def test_a_drift_is_sized_through_a_storm():
    found = advised(book(storm(HAIL, 0.35), Drift("frequency", date(2021, 2, 1), 1.2)).experience(AS_OF))
    assert [(each.segment, each.relativity) for each in found.indication.factors] == [
        (None, pytest.approx(1.2, abs=0.06))
    ]


def test_a_lockdown_is_questioned_while_it_lasts_and_over_once_it_ends():
    during = advised(book(LOCKDOWN).experience(date(2021, 5, 31)))
    assert (during.indication.action, during.indication.reason, during.indication.factors) == (
        "watch",
        "unconfirmed",
        [],
    )
    (alert,) = (each for each in during.findings if each.status == "fail")
    assert alert.action.startswith("check the data, and confirm that it will last")
    after = advised(book(LOCKDOWN).experience(AS_OF), [alert])
    assert [(each.first, each.last) for each in after.events.listed] == [(LOCKDOWN.start, LOCKDOWN.end)]
    assert (after.indication.action, after.events.loads) == ("keep", {})


def test_a_sudden_change_is_followed_once_it_is_confirmed_or_declared_an_event():
    known = book(LOCKDOWN).experience(date(2021, 5, 31))
    confirmed = advised(known, drift={"confirmed_through": date(2021, 3, 1)}).indication
    assert (confirmed.action, confirmed.change) == ("rebase", pytest.approx(-0.5, abs=0.08))
    assert advised(known, events=[declared(LOCKDOWN.start, date(2021, 12, 31))]).indication.action == "keep"


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 700), st.integers(1, 200)), min_size=1, max_size=3))
def test_left_out_days_take_their_exposure_and_their_claims(spells):
    known, start = book().experience(AS_OF), date(2020, 1, 1)
    windows = [
        Window(start + timedelta(first), start + timedelta(first + length)) for first, length in spells
    ]
    gone = {each.first + timedelta(n) for each in windows for n in range((each.before - each.first).days)}
    ordinary, daily = known.without(windows), Calendar(known).earned_by_day(1.0)
    kept = [
        (day - date(2017, 1, 1)).days for day in pl.date_range(start, AS_OF, eager=True) if day not in gone
    ]
    assert ordinary.earned(start, AS_OF)["exposure"].sum() == pytest.approx(daily[kept].sum())
    assert Calendar(ordinary).earned(1.0)[36:].sum() == pytest.approx(daily[kept].sum())
    assert ordinary.claims.equals(known.claims.filter(~pl.col("accident_date").is_in(gone)))


@pytest.mark.parametrize("share", [0.3, 1.0])
def test_dates_put_on_the_first_of_the_month_are_no_storms(share):
    known = book().experience(AS_OF)
    unknown = pl.Series(np.random.default_rng(0).random(known.claims.height) < share)
    day = pl.when(unknown).then(pl.col("accident_date").dt.month_start()).otherwise("accident_date")
    assert not find_spikes(Calendar(replace(known, claims=known.claims.with_columns(accident_date=day))))


def test_quiet_years_do_not_strip_a_home_model_of_its_load():
    known = scaled(book().experience(AS_OF), 1.15)
    assert [advised(known, line=line).indication.action for line in ("motor_damage", "home_water")] == [
        "rebase",
        "watch",
    ]
    assert advised(known, line="home_water", drift={"event_load": 0.15}).indication.action == "keep"


def test_a_given_load_is_charged_for():
    found = advised(book().experience(AS_OF), drift={"event_load": 0.2}).indication
    assert (found.action, found.change) == ("rebase", pytest.approx(0.2, abs=0.04))


def test_events_that_cannot_be_placed_are_refused():
    known = book().experience(AS_OF)
    with pytest.raises(ConfigError, match="`from` is after `to`"):
        validated(EventSettings, {"name": "Hail", "from": AS_OF, "to": HAIL}, "monitor.toml")
    with pytest.raises(ConfigError, match="only their accident year"):
        set_apart(replace(known, dated=False), declared=[declared(HAIL, HAIL)])
    with pytest.raises(ConfigError, match="every day of the book"):
        set_apart(known, declared=[declared(date(2000, 1, 1), date(2030, 1, 1))])
