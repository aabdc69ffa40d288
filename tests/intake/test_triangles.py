import json
from pathlib import Path

import numpy as np
import pytest

from insurance_monitor.cli.develop import develop
from insurance_monitor.development import Triangle, chain_ladder
from insurance_monitor.errors import InputError
from insurance_monitor.intake.period_labels import read_periods

FILES = Path(__file__).with_name("triangles")


@pytest.fixture
def developed(capsys, tmp_path):
    def run(name_or_text, **options):
        path = FILES / f"{name_or_text}.csv"
        if "\n" in name_or_text:
            (path := tmp_path / "triangle.csv").write_text(name_or_text)
        develop(path, as_json=True, **options)
        return json.loads(capsys.readouterr().out)[0]

    return run


def ultimates(result):
    return [origin["ultimate"] for origin in result["origins"]]


@pytest.mark.parametrize("name", ["valuations_by_month_name", "fiscal_years", "fiscal_years_dated"])
def test_valuations_become_ages_in_months(name, developed):
    result = developed(name)
    assert result["ages"] == [12, 24, 36, 48, 60]
    assert (round(result["reserve"]), round(result["standard_error"])) == (1088, 87)


def test_months_are_in_order_of_time(developed):
    assert developed("origins_by_month_name", window=2)["factors"][0] == pytest.approx(1.9)


@pytest.mark.parametrize(
    ("labels", "first_month", "months"),
    [
        (["Dec-19", "December 2019", "2019-Dec", "DEC19", "2019-12", "201912", "12/2019", "2019M12"], 12, 1),
        (["Sept-19", "2019-09-30", "30 Sep 2019", "30/09/2019"], 9, 1),
        (["2019Q3", "2019-q3", "Q3 2019", "Q3-19", "3Q19", "19Q3", "AY 2019 Q3"], 7, 3),
        (["2019H2", "H2 2019", "2H19"], 7, 6),
        (["2019", "AY2019", "2019 & prior"], 1, 12),
        (["2019-20", "2019/20", "2019/2020", "19/20", "FY20", "FY 2020", "FY2019-20"], 1, 12),
        (["FY20 Q2", "Q2 FY20", "2019-20 Q2"], 4, 3),
    ],
)
def test_every_spelling_has_one_place(labels, first_month, months):
    for label in labels:
        period = read_periods([label])[label]
        assert (period.start - 12 * 2019 + 1, period.end - period.start) == (first_month, months), label


@pytest.mark.parametrize(
    ("labels", "months"),
    [
        (["2010-11", "2011-12"], 12),
        (["2011-11", "2011-12"], 1),
        (["1999-00", "2000-01"], 12),
        (["20113", "20114", "20121", "20122"], 3),
    ],
)
def test_the_column_settles_what_one_label_cannot(labels, months):
    first, second, *_ = read_periods(labels).values()
    assert (first.end, second.end - second.start) == (second.start, months)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("origin,1,2\nOkt-22,1,2\nNov-22,1,\n", "cannot be put in order"),
        ("origin,1,2\nn/a,1,2\n2022,1,\n", "needs an origin"),
        ("origin,6m,1y\n2021,1,2\n2022,1,\n", "cannot be put in order"),
        ("origin,1,2\n2021-Q5,1,2\n", "'2021-Q5' is not a period"),
        ("origin,1,2\n2019-21,1,2\n", "'2019-21' is not a period"),
        ("origin,1,2\n2021Q1,1,2\nQ1 2021,1,\n", "the same period"),
        ("origin,Dez-19,Dez-20\n2019,1,2\n2020,,1\n", "If they are valuations"),
        ("origin,2019,2020\n1,1,2\n2,,1\n", "origin '1' is no period"),
    ],
)
def test_what_cannot_be_placed_is_refused(text, message, developed):
    with pytest.raises(InputError, match=message):
        developed(text)


@pytest.mark.parametrize(
    ("name", "spellings", "left_out"),
    [
        ("valuations_by_month_name", ["2020", "Dec-20", "2020-12-31", "2019:12"], ["2019", 12]),
        ("fiscal_years_dated", ["2020-21", "FY21", "Mar-21", "2019/20:12"], ["2019-20", 12]),
        ("origins_by_month_name", ["Nov-22", "2022-11", "October 2022:1"], ["Oct-22", 1]),
    ],
)
def test_exclusions_are_read_as_labels_are(name, spellings, left_out, developed):
    for spelling in spellings:
        assert developed(name, exclude=[spelling])["left_out"] == [left_out]
    with pytest.raises(InputError, match="Jun-31"):
        developed(name, exclude=["Jun-31"])


@pytest.mark.parametrize(
    "source",
    [
        "september_diagonal",
        "origin,9,12,21,24,33\n2022,,400,,1000,1000\n2023,,400,850,,\n2024,300,,,,\n",
        "origin,2022,2023,Mar-24,Jun-24\n2022,400,1000,1000,1000\n2023,,400,550,700\n2024,,,100,200\n",
        "origin,Mar-23,Mar-24,Sep-24\n2022-23,400,1000,1000\n2023-24,,400,700\n2024-25,,,200\n",
        "origin,2022-12-31,2023-12-31,2024-12-05\n2022,400,1000,1000\n2023,,400,958\n2024,,,372\n",
    ],
)
def test_a_part_year_takes_interpolated_factors(source, developed):
    result = developed(source)
    assert ultimates(result) == pytest.approx([1000] * len(result["origins"]), abs=0.5)
    assert "interpolated" in result["notes"][0]


def test_errors_run_between_those_of_the_ages_on_either_side():
    def error(age, value):
        rows = np.array([[100, np.nan, 200, 220], [100, np.nan, 300, 310], [100, value, np.nan, np.nan]])
        triangle = Triangle(("1", "2", "3"), (12, age, 24, 36), rows).on_linked_ages()
        return chain_ladder(triangle).standard_error

    before, after = (
        chain_ladder(Triangle.from_rows([[100, 200, 220], [100, 300, 310], last])).standard_error
        for last in ([100], [100, 250])
    )
    assert [error(12 + 1e-9, 100), error(24 - 1e-9, 250)] == pytest.approx([before, after])
    assert before > error(18, 175) > after
