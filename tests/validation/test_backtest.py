import json
from dataclasses import asdict, replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.errors import TooLittleDataError
from insurance_monitor.modelling.backtest import backtest
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.validation.book import split_book
from insurance_monitor.validation.outcomes import Outcomes
from insurance_monitor.validation.scores import Comparison

AS_OF = date(2023, 12, 31)
SCENARIO = Scenario(2_000, first_year=2018, years=6, frequency=0.4, monthly_noise=0)
SIMULATED = simulate(SCENARIO, seed=2)
BOOK = SIMULATED.experience(AS_OF)
QUICK = {"iterations": 15, "learning_rate": 0.3, "thread_count": 1}


def counts_only(book):
    return replace(book, positions=book.positions.drop("incurred", "paid"))


def test_immature_claims_over_developed_exposure_give_the_ultimate_rate():
    simulated = simulate(replace(SCENARIO, policies_per_year=20_000), seed=3)
    book = simulated.experience(AS_OF)
    now, truth = ActualExpected(book, develop_book(book)), simulated.true_targets([2023])
    for target, ultimate, tolerance in (("frequency", truth.counts(), 0.03), ("cost", truth.costs(), 0.1)):
        seen = Outcomes.of(now, target, date(2023, 1, 1), AS_OF).rows
        assert seen["actual"].sum() < 0.7 * ultimate.sum()
        rate = ultimate.sum() / truth.units["exposure"].sum()
        assert seen["actual"].sum() / seen["exposure"].sum() == pytest.approx(rate, rel=tolerance)


def test_a_stable_book_is_predicted_without_bias():
    result = backtest(BOOK, "motor_damage", **QUICK)
    frequency = result.targets["frequency"].summary
    assert frequency["actual_to_expected"].walk_forward.mean == pytest.approx(1, abs=0.06)
    assert not frequency["actual_to_expected"].beyond_noise
    assert frequency["gini"].walk_forward.mean > 0.15
    assert set(json.loads(json.dumps(asdict(result), default=str, allow_nan=False))["targets"]) == {
        "frequency",
        "cost",
    }


def test_cost_is_backtested_on_a_book_with_no_model():
    book = BOOK.rewind(date(2020, 12, 31))
    book = replace(book, covers=book.covers.drop("frequency", "severity", "cost"))
    assert list(backtest(book, "motor_damage", **QUICK).targets) == ["frequency", "cost"]


def test_shuffling_hides_a_drift_that_walking_forward_shows():
    rising = tuple(Drift("frequency", date(year, 1, 1), 1.15) for year in range(2019, 2024))
    book = counts_only(simulate(replace(SCENARIO, drifts=rising), seed=2).experience(AS_OF))
    ratio = backtest(book, "motor_damage", **QUICK).targets["frequency"].summary["actual_to_expected"]
    assert ratio.walk_forward.mean > 1.3
    assert ratio.gap < -0.2


def test_a_fold_is_trained_only_on_what_was_known_at_its_cut_off():
    book, cut_off = counts_only(BOOK), date(2019, 6, 30)
    late = (book.claims["accident_date"].dt.year() == 2018) & (book.claims["report_date"] > cut_off)
    whole, pruned = (
        backtest(each, "motor_damage", **QUICK).targets["frequency"].folds[0]
        for each in (book, book.with_claims(~late))
    )
    assert late.sum() > 20
    assert (
        whole.train_claims
        == pruned.train_claims
        == (book.claims["accident_date"].dt.year() == 2018).sum() - late.sum()
    )
    assert whole.walk_forward.gini == pytest.approx(pruned.walk_forward.gini, abs=1e-3)
    assert whole.shuffled.gini != pruned.shuffled.gini


def test_cost_is_left_out_where_amounts_were_not_yet_known():
    history_start = date(2020, 12, 31)
    positions = BOOK.positions.with_columns(pl.col("valuation_date").clip(history_start))
    positions = positions.unique(["claim", "valuation_date"], keep="last", maintain_order=True)
    result = backtest(
        replace(BOOK, positions=positions, history_start=history_start), "motor_damage", **QUICK
    )
    assert result.targets["frequency"].folds[0].fold == 1
    assert all(fold.test_start > history_start for fold in result.targets["cost"].folds)
    assert result.cautions[0].startswith("Fold 1 is left out for cost")


@pytest.mark.parametrize(
    ("book", "message"),
    [
        (BOOK.rewind(date(2019, 3, 31)), "One fold takes"),
        (BOOK.with_claims(pl.Series(np.arange(BOOK.claims.height) < 10)), "a model needs 30"),
        (replace(BOOK, features=pl.DataFrame()), "no feature varies"),
    ],
)
def test_a_book_that_cannot_be_backtested_says_why(book, message):
    with pytest.raises(TooLittleDataError, match=message):
        backtest(book, "motor_damage", **QUICK)


def test_the_noise_is_a_paired_t_margin():
    # The gaps 1, 2, 3 have a standard deviation of 1, and Student's t on 2 degrees of freedom is 4.303.
    assert Comparison.of([5, 7, 1], [6, 9, 4], 0).noise == pytest.approx(4.303 / 3**0.5, abs=1e-3)
    assert Comparison.of([5, 7, 1], [6, 9, 4], 2 / 3).noise == pytest.approx(4.303, abs=1e-3)
    assert Comparison.of([5, 7], [6, 8], 1, shared_error=1).noise == pytest.approx(1.96, abs=1e-3)
    assert Comparison.of([5], [6], 1).noise is None


def test_a_books_folds_share_out_its_exposure_and_claims():
    folds = split_book(BOOK, "motor_bi", "accident-year").folds
    assert [fold.test_end.year for fold in folds] == [2020, 2021, 2022]
    for size in ("exposure", "claims"):
        assert getattr(folds[0], f"train_{size}") + getattr(folds[0], f"test_{size}") == pytest.approx(
            getattr(folds[1], f"train_{size}")
        )
    assert [fold.test_end.year for fold in split_book(BOOK, "motor_bi", "policy-year").folds] == [
        2020,
        2021,
    ]
    assert split_book(BOOK.rewind(date(2023, 12, 5)), "motor_bi").folds[-1].test_end == date(2023, 9, 30)


@pytest.mark.parametrize(
    ("months_to_develop", "given", "buffer"), [(20, None, 18), (5, None, 12), (20, 3, 3)]
)
def test_a_books_buffer_is_the_longer_of_its_lines_and_its_patterns(months_to_develop, given, buffer):
    made = split_book(BOOK, "motor_bi", "month", given, lambda months: min(months / months_to_develop, 1))
    assert made.buffer_months == buffer == round(made.folds[0].gap_days / 30.4)
