from datetime import date, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from insurance_monitor.errors import InputError
from insurance_monitor.tabular.values import parse_dates, parse_keys, parse_numbers, parse_status, time_of_day

SPELLINGS = {
    "plain": lambda x: f"{x:.2f}",
    "thousands": lambda x: f"{x:,.2f}",
    "pounds": lambda x: f"{'-' * (x < 0)}£{abs(x):,.2f}",
    "brackets": lambda x: f"(${-x:,.2f})" if x < 0 else f" ${x:,.2f} ",
    "german": lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
    "french": lambda x: f"{x:,.2f}".replace(",", "\u202f").replace(".", ","),
    "swiss": lambda x: f"CHF {x:,.2f}".replace(",", "'"),
    "trailing minus": lambda x: f"{abs(x):.2f}{'-' * (x < 0)}",
}


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from(list(SPELLINGS)))
def test_amounts_read_back_however_they_are_written(pence, spelling):
    amounts = [p / 100 for p in pence]
    assert parse_numbers(pl.Series([SPELLINGS[spelling](x) for x in amounts])).to_list() == amounts


def test_a_separator_that_could_be_either_names_the_setting():
    with pytest.raises(InputError, match="decimal"):
        parse_numbers(pl.Series("paid", ["1.234", "12"]))
    assert parse_numbers(pl.Series(["1.234", "12"]), ",").to_list() == [1234, 12]
    assert parse_numbers(pl.Series(["1.234", "0.5"]), ",").to_list() != [1234, 5]


def test_what_is_not_a_number_is_null():
    values = pl.Series(["12.5", "1,2,3", "abc", "inf", "NaN", "", None, "1e-3", "3-4"])
    assert parse_numbers(values).to_list() == [12.5, None, None, None, None, None, None, 0.001, None]


@given(
    st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), max_size=20),
    st.sampled_from(
        [
            "%F",
            "%d/%m/%Y",
            "%-d/%-m/%Y",
            "%-m/%-d/%y",
            "%d.%m.%Y %H:%M",
            "%Y%m%d",
            "%d-%b-%y",
            "%B %-d, %Y",
            "%FT%TZ",
        ]
    ),
)
def test_dates_read_back_however_they_are_written(days, layout):
    days = [*days, date(2024, 1, 31)]
    assert parse_dates(pl.Series([day.strftime(layout) for day in days])).to_list() == days


def test_dates_that_could_be_either_order_name_the_setting():
    either = pl.Series("start", ["01/02/2024", "03/04/2024"])
    with pytest.raises(InputError, match="day_first"):
        parse_dates(either)
    assert parse_dates(either, day_first=True)[0] == date(2024, 2, 1)
    with pytest.raises(InputError, match="one format"):
        parse_dates(pl.Series(["13/02/2024", "02/13/2024"]))


def test_years_serials_and_zoned_timestamps_are_dates():
    assert parse_dates(pl.Series([2020]), year_as="end")[0] == date(2020, 12, 31)
    assert parse_dates(pl.Series([45292.0, None])).to_list() == [date(2024, 1, 1), None]
    sydney = pl.Series([datetime(2024, 1, 1, 0, 30, tzinfo=ZoneInfo("Australia/Sydney"))])
    assert parse_dates(sydney)[0] == date(2024, 1, 1)
    assert parse_dates(pl.Series(["2024-02-30", "soon"])).null_count() == 2


def test_times_order_a_day():
    times = time_of_day(pl.Series(["1/2/2024 1:05 PM", "1/2/2024 9:00 AM", "2024-02-01 10:00:00"]))
    assert times.arg_sort().to_list() == [1, 2, 0]


def test_keys_match_across_types_and_keep_leading_zeros():
    spellings = [pl.Series([100000]), pl.Series([100000.0]), pl.Series([" 100000.0"]), pl.Series(["1e+05"])]
    assert {parse_keys(values)[0] for values in spellings} == {"100000"}
    assert parse_keys(pl.Series(["0123", "A.1"])).to_list() == ["0123", "A.1"]


def test_claim_status_spellings():
    spelled = pl.Series(["Open", "RE-OPENED", "o", " Settled", "Closed - no payment", "C", "?", None])
    assert parse_status(spelled).to_list() == [True, True, True, False, False, False, None, None]
