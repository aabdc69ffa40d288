from datetime import date, datetime

import insurance_cv
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score

from insurance_monitor.errors import InputError, TooLittleDataError
from insurance_monitor.validation import (
    Fold,
    Splits,
    accident_year_splits,
    check_folds,
    policy_year_splits,
    walk_forward,
)

DAILY = pl.DataFrame({"day": pl.date_range(date(2019, 1, 1), date(2023, 12, 31), eager=True)})
SHUFFLED = DAILY.sample(fraction=1, shuffle=True, seed=1)


def rows(splits):
    return [(train.tolist(), test.tolist()) for train, test in splits.split()]


def peer_rows(splits, frame):
    return [tuple(side.tolist() for side in split.get_indices(frame)) for split in splits]


def statuses(*arguments, **columns):
    return {finding.check: finding.status for finding in check_folds(*arguments, **columns)}


def test_five_years_of_days_give_fourteen_folds_half_a_year_apart():
    splits = walk_forward(DAILY, "day", min_train_months=12, test_months=3, step_months=3, buffer_months=6)
    summary = splits.summary()
    assert (summary.height, summary["gap_days"].min(), summary["gap_days"].max()) == (14, 182, 185)
    assert summary.row(0)[1:7] == (
        365,
        date(2019, 1, 1),
        date(2019, 12, 31),
        92,
        date(2020, 7, 1),
        date(2020, 9, 30),
    )
    assert splits.cautions == []


@given(st.integers(1, 24), st.integers(1, 12), st.integers(1, 12), st.integers(0, 18), st.integers(0, 90))
def test_rows_agree_with_insurance_cv_and_never_leak(training, test, step, buffer, skipped):
    frame = DAILY[skipped : 1826 - skipped].sample(fraction=1, shuffle=True, seed=skipped)
    ours = walk_forward(
        frame, "day", min_train_months=training, test_months=test, step_months=step, buffer_months=buffer
    )
    peer = insurance_cv.walk_forward_split(frame, "day", training, test, step, buffer)
    assert rows(ours)[-2:] == peer_rows(peer[-2:], frame)
    assert len(ours.folds) == len(peer)
    assert ours.summary()["gap_days"].min() > 28 * buffer
    assert statuses(ours) == {"periods": "pass"}


def test_year_splits_agree_with_insurance_cv():
    peer = insurance_cv.policy_year_split(SHUFFLED, "day", 2)
    assert rows(policy_year_splits(SHUFFLED, "day", window_years=2)) == peer_rows(peer, SHUFFLED)
    aged = SHUFFLED.with_columns(age=12 * (2023 - pl.col("day").dt.year()))
    ours = accident_year_splits(aged, "day", min_development_months=24)
    assert rows(ours) == peer_rows(insurance_cv.accident_year_split(aged, "day", "age", 24), aged)
    assert "2022, 2023" in ours.cautions[0]
    assert "only 2 folds" in ours.cautions[1]


@pytest.mark.parametrize(
    ("as_of", "last"), [(date(2024, 6, 29), 2022), (date(2024, 6, 30), 2023), (date(2030, 1, 1), 2023)]
)
def test_a_year_is_tested_from_the_day_it_is_developed(as_of, last):
    assert (
        accident_year_splits(DAILY, "day", line="motor_damage", as_of=as_of).folds[-1].test_end.year == last
    )


@pytest.mark.parametrize(
    ("line", "training", "buffer"),
    [
        ("motor_damage", 12, 6),
        ("motor_bi", 24, 12),
        ("home_water", 12, 6),
        ("home_subsidence", 24, 24),
        ("employers_liability", 36, 36),
    ],
)
def test_the_line_sets_the_defaults(line, training, buffer):
    frame = pl.DataFrame({"day": pl.date_range(date(2010, 1, 1), date(2020, 1, 1), "1mo", eager=True)})
    train, test = next(walk_forward(frame, "day", line=line).split())
    assert (len(train), test[0]) == (training, training + buffer)


def test_a_rolling_window_drops_the_oldest_months():
    folds = walk_forward(DAILY, "day", min_train_months=12, window_months=15).folds
    assert [fold.train_start for fold in folds[:3]] == [date(2019, 1, 1), date(2019, 1, 1), date(2019, 4, 1)]


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.to_pandas().set_axis(range(5_000, 5_000 + frame.height)),
        lambda frame: pd.DataFrame({"day": frame["day"].to_list()}),
        lambda frame: frame.cast(pl.String),
        lambda frame: frame.cast(pl.String).to_pandas(),
        lambda frame: frame.select(pl.col("day").cast(pl.Datetime).dt.replace_time_zone("Pacific/Auckland")),
        lambda frame: frame.to_pandas()["day"].dt.tz_localize("Pacific/Auckland").to_frame(),
    ],
)
def test_every_kind_of_date_gives_the_same_rows(convert):
    assert rows(walk_forward(convert(SHUFFLED), "day")) == rows(walk_forward(SHUFFLED, "day"))


@pytest.mark.parametrize("kind", [pl.Int64, pl.Float64, pl.String])
def test_years_are_split_whole(kind):
    frame = pl.DataFrame({"year": [2018, 2019, 2019, 2020, 2021]}).cast(kind)
    splits = walk_forward(frame, "year")
    assert rows(splits) == [([0], [3]), ([0, 1, 2], [4])]
    assert "whole years" in splits.cautions[0]
    assert rows(policy_year_splits(frame, "year"))[-1] == ([0, 1, 2, 3], [4])


def test_years_written_as_their_last_day_are_split_whole():
    frame = pl.DataFrame({"year": [date(year, 12, 31) for year in range(2018, 2022)]})
    assert walk_forward(frame, "year").folds[-1] == Fold(
        date(2018, 1, 1), date(2019, 12, 31), date(2021, 1, 1), date(2021, 12, 31)
    )


def test_undated_rows_and_empty_folds_are_left_out_with_a_caution():
    holed = DAILY.select(pl.when(pl.col("day").dt.year() != 2022).then("day"))
    splits = walk_forward(holed, "day")
    assert [caution.split(": ")[1] for caution in splits.cautions] == ["4.", "365."]
    assert all(holed["day"][np.concatenate(sides)].null_count() == 0 for sides in splits.split())


def test_a_pattern_lengthens_the_lines_buffer_and_judges_a_given_one():
    def share(months):
        return min(months / 20, 1)

    assert (
        walk_forward(DAILY, "day", share_developed=share).folds
        == walk_forward(DAILY, "day", buffer_months=18).folds
    )
    [advice] = walk_forward(DAILY, "day", buffer_months=6, share_developed=share).cautions
    assert "30% of ultimate. Use 18 months" in advice


def test_scikit_learn_takes_the_splits():
    x = np.random.default_rng(0).normal(size=(SHUFFLED.height, 2))
    y, splits = x @ [1, 2] + np.sin(np.arange(len(x))), walk_forward(SHUFFLED, "day")
    by_hand = [Ridge().fit(x[train], y[train]).score(x[test], y[test]) for train, test in splits.split()]
    assert cross_val_score(Ridge(), x, y, cv=splits) == pytest.approx(by_hand)
    assert GridSearchCV(Ridge(), {"alpha": [1, 1e6]}, cv=splits).fit(x, y).best_params_ == {"alpha": 1}
    with pytest.raises(InputError, match="1,826 rows, not 100"):
        cross_val_score(Ridge(), x[:100], y[:100], cv=splits)


@pytest.mark.parametrize(
    ("frame", "arguments", "error", "message"),
    [
        (DAILY.rename({"day": "Days"}), {}, InputError, "Did you mean 'Days'"),
        (pl.DataFrame({"day": ["03/04/2020"]}), {}, InputError, "03/04/2020"),
        (
            pl.DataFrame({"day": [datetime(2020, 1, 1), datetime(9999, 12, 31)]}),
            {},
            InputError,
            "placeholder",
        ),
        (DAILY.clear(), {}, TooLittleDataError, "no dates"),
        (DAILY, {"line": "employers_liability"}, TooLittleDataError, "36 months of training, 36 of buffer"),
        (DAILY, {"line": "motor_damge"}, InputError, "motor_damage"),
        (DAILY, {"step_months": 0}, InputError, "step_months is 0"),
        (DAILY, {"buffer_months": -1}, InputError, "buffer_months is -1"),
        (DAILY, {"min_train_months": 12, "window_months": 6}, InputError, "window_months is 6"),
    ],
)
def test_bad_input_is_named(frame, arguments, error, message):
    with pytest.raises(error, match=message):
        walk_forward(frame, "day", **arguments)


def test_overlapping_folds_fail():
    fold = Fold(date(2019, 1, 1), date(2020, 1, 3), date(2020, 1, 1), date(2020, 12, 31))
    [finding] = check_folds(Splits.of(DAILY, "day", [fold]))
    assert (finding.status, finding.figures["first_rows"]) == ("fail", [365, 366, 367])


def test_a_shared_claim_or_cover_fails_and_a_renewal_does_not():
    def checked(second_start, second_claim):
        frame = pl.DataFrame(
            {
                "policy": ["a", "a", "b", "c"],
                "start": [date(2019, 7, 1), second_start, date(2019, 1, 1), date(2020, 12, 1)],
                "end": [date(2020, 6, 30), date(2021, 6, 30), date(2019, 12, 31), date(2021, 11, 30)],
                "claim": ["x", second_claim, None, None],
            }
        )
        return statuses(
            policy_year_splits(frame, "start"), frame, claim_id="claim", policy_id="policy", end_date="end"
        )

    renewed = {"periods": "pass", "same_claim": "pass", "same_cover": "pass", "still_on_cover": "warn"}
    assert checked(date(2020, 7, 1), "y") == renewed
    assert checked(date(2020, 6, 1), "x") == renewed | {"same_claim": "fail", "same_cover": "fail"}
