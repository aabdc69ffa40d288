import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from insurance_monitor.cli.develop import develop
from insurance_monitor.development import Triangle, chain_ladder, check_assumptions
from insurance_monitor.errors import InputError
from insurance_monitor.intake.triangles import read_triangles
from rigs.shared_data import DATA
from tests.needs import needs_data


@needs_data
@pytest.mark.parametrize("name", ["genins", "mortgage", "raa", "mw2008"])
def test_textbook_triangles_match_to_the_unit(name, capsys):
    expected = json.loads((DATA / "textbook/expected.json").read_text())[name]["computed"]
    develop(DATA / f"textbook/{name}.csv", as_json=True)
    [item] = json.loads(capsys.readouterr().out)
    assert item["reserve"] == pytest.approx(expected["total_reserve"], abs=0.5)
    assert item["standard_error"] == pytest.approx(expected["total_se"], abs=0.5)
    assert [row["standard_error"] for row in item["origins"]] == pytest.approx(expected["se"], abs=0.5)


@needs_data
def test_assumption_tests_match_mack_1994():
    triangle = read_triangles(DATA / "textbook/raa.csv")[None]
    calendar, correlation = check_assumptions(triangle, triangle.links)
    assert [calendar.statistic, calendar.expected, calendar.variance] == pytest.approx(
        [14, 12.875, 3.9785], abs=1e-3
    )
    assert correlation.statistic == pytest.approx(0.070, abs=1e-3)


@pytest.mark.parametrize(
    "text",
    [
        "origin,12,24\n2021,0,200\n2022,100,200\n2023,50,\n",
        "Motor\n\nAY;2021;2022;2023\n2021;0;200;\n2022;;100;200\n2023;;;50\n",
        "2021,1,0\n2021,2,200\n2022,1,100\n2022,2,200\n2023,1,50\n",
        "0,200\n100,200\n50,\n",
    ],
)
def test_zero_is_a_value_in_every_layout(text, tmp_path, capsys):
    (path := tmp_path / "triangle.csv").write_text(text)
    develop(path)
    assert "Factors 4.000" in capsys.readouterr().out


def test_repeated_cells_are_refused(tmp_path):
    (path := tmp_path / "triangle.csv").write_text("origin,development,value\n2021,1,5\n2021,1,6\n")
    with pytest.raises(InputError, match="--by"):
        read_triangles(path)


def test_selections_change_the_factors():
    triangle = Triangle.from_rows([[100, 300, 330], [100, 200], [100]])
    assert chain_ladder(triangle, window=1).factors.values[0] == 2
    assert chain_ladder(triangle, excluded=triangle.select([("2", 1)])).factors.values[0] == 3
    assert chain_ladder(triangle, tail=1.1).ultimates[0] == pytest.approx(363)


@given(st.lists(st.lists(st.integers(-50, 500), min_size=1, max_size=6), min_size=1, max_size=6))
def test_any_triangle_gives_finite_ultimates_that_scale(rows):
    ladder = chain_ladder(Triangle.from_rows(rows))
    doubled = chain_ladder(Triangle.from_rows([[2 * cell for cell in row] for row in rows]))
    assert np.isfinite(ladder.standard_error) or ladder.notes
    assert doubled.ultimates == pytest.approx(2 * ladder.ultimates)


def test_a_year_with_a_thousands_separator_is_still_a_year(tmp_path):
    (path := tmp_path / "triangle.csv").write_text("origin;development;value\n2.021;2.021;5\n2.021;2.022;6\n")
    triangle = read_triangles(path)[None]
    assert (triangle.origins, triangle.ages) == (("2021",), (12, 24))


def test_an_empty_origin_falls_back_on_exposure():
    triangle = replace(Triangle.from_rows([[50, 100], [0]]), exposure=np.array([1.0, 2.0]))
    ladder = chain_ladder(triangle)
    assert ladder.ultimates[1] == pytest.approx(100)
    assert "exposure" in ladder.notes[-1]


def test_the_curve_recovers_a_geometric_tail():
    factors = 1 + 0.5 * 0.5 ** np.arange(40)
    row = 100 * np.cumprod([1, *factors[:6]])
    ladder = chain_ladder(Triangle.from_rows([row[: 7 - n] for n in range(7)]), tail="curve")
    assert ladder.tail == pytest.approx(factors[6:].prod(), abs=1e-4)


def test_a_window_matches_the_chainladder_package():
    peer = pytest.importorskip("chainladder")
    sample = peer.load_sample("ukmotor")
    theirs = peer.Development(n_periods=3).fit(sample).ldf_.values.ravel()
    ours = chain_ladder(Triangle.from_rows(sample.values[0, 0]), window=3)
    assert ours.factors.values == pytest.approx(theirs)


@pytest.mark.parametrize(
    "text",
    [
        "origin,Premium,1,2\n2021,10,50,100\n2022,20,0,\n",
        "origin,development,value,exposure\n2021,1,50,10\n2021,2,100,\n2022,1,0,20\n",
    ],
)
def test_exposure_is_read_from_either_layout(text, tmp_path):
    (path := tmp_path / "triangle.csv").write_text(text)
    assert chain_ladder(read_triangles(path)[None]).ultimates.tolist() == [100, 100]


def test_without_exposure_only_a_lone_empty_origin_with_a_precedent_is_estimated():
    closed = chain_ladder(Triangle.from_rows([[50, 80, 100], [50, 80], [0]]))
    assert (closed.ultimates[-1], closed.upper[-1]) == pytest.approx((0, 50))
    lone = chain_ladder(Triangle.from_rows([[0, 80, 100], [100, 80], [0]]))
    assert lone.ultimates[-1] == pytest.approx(50)
    assert "average origin" in lone.notes[-1]
    assert not chain_ladder(Triangle.from_rows([[50, 80, 100], [0, 0], [0]])).ultimates[1:].any()


def test_an_old_origin_has_a_range_although_its_error_is_zero():
    rows = [[10, 30, 30, 30], [10, 20, 20], [10, 25], [10]]
    ladder = chain_ladder(Triangle.from_rows(rows))
    assert ladder.standard_errors[:3].tolist() == [0, 0, 0]
    assert (ladder.upper > ladder.lower).tolist() == [False, True, True, True]


def test_more_origins_than_ages_and_the_reverse():
    # f = 2.5 and σ² = 50, so the squared error is 50 × 100 + 50 / 200 × 100².
    tall = chain_ladder(Triangle.from_rows([[100, 200], [100, 300], [100]]))
    wide = chain_ladder(Triangle.from_rows([[100, 200, 200, 200], [100, 300, 300, 300], [100]]))
    assert [tall.standard_error, wide.standard_error] == pytest.approx([7_500**0.5] * 2)


def test_unknown_early_cells_are_not_zeros():
    ladder = chain_ladder(Triangle.from_rows([[np.nan, 200, 220], [100, 200], [50]]))
    assert ladder.factors.values == pytest.approx([2, 1.1])


def test_falling_and_negative_amounts_develop():
    assert chain_ladder(Triangle.from_rows([[100, 80], [50]])).ultimates[1] == pytest.approx(40)
    assert chain_ladder(Triangle.from_rows([[-100, -200], [-50]])).ultimates[1] == pytest.approx(-100)
