from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from insurance_monitor.modelling.training import fit_rate, predict_rate
from rigs.leaks import AS_OF, Case, Planter

PLANTER = Planter()
LEAKS, CONTROLS = PLANTER.leaks(), PLANTER.controls()


def finding(case, check, **settings):
    [found] = [each for each in case.findings(**settings) if each.check == check]
    return found


@pytest.mark.parametrize("name", LEAKS)
def test_a_planted_leak_is_flagged_with_a_remedy(name):
    case, check, status = LEAKS[name]
    found = finding(case, check)
    assert (found.kind, found.status, found.segment) == ("leakage", status, None)
    assert found.action
    if check == "outcome_feature":
        assert list(found.figures["features"]) == ["planted"]
        assert "'planted'" in found.message


@pytest.mark.parametrize("name", CONTROLS)
def test_an_honest_look_alike_passes(name):
    assert CONTROLS[name].flagged() == {}


@given(st.integers(0, 10_000), st.sampled_from([3, 30, 300, 1_000]), st.sampled_from([0.02, 0.2, 2.0]))
def test_small_books_are_not_flagged_by_chance(seed, size, frequency):
    planter = Planter(seed, size, frequency=frequency)
    noise = pl.DataFrame(planter.rng.normal(size=(planter.size, 10)).astype(np.float32))
    assert Case(replace(planter.book, features=planter.book.features.hstack(noise))).flagged() == {}


def test_a_model_trained_on_a_leak_is_caught_when_the_feature_is_not_listed():
    book = PLANTER.book
    inputs = book.features.with_columns(leak=PLANTER.counts)
    model = fit_rate(inputs, PLANTER.counts.astype(float), np.ones(PLANTER.size), "Poisson", iterations=20)
    assert PLANTER.prediction(frequency=predict_rate(model, inputs)).flagged() == {
        "outcome_prediction": "fail"
    }


def test_a_model_that_memorised_its_training_rows_is_no_leak():
    covers = PLANTER.book.covers
    memorised = (covers["start_date"].dt.year() <= 2021).to_numpy() & (PLANTER.counts > 0)
    assert PLANTER.prediction(frequency=np.where(memorised, 5.0, covers["frequency"])).flagged() == {}


def test_an_accepted_feature_passes_with_its_reason_and_excuses_a_model_that_uses_it():
    leaking = PLANTER.feature(PLANTER.counts).experience
    case = Case(replace(leaking, covers=leaking.covers.with_columns(frequency=PLANTER.counts + 0.01)))
    accepted = {"accepted_features": {"planted": "Losses known at inception"}}
    assert case.flagged(**accepted) == {"outcome_prediction": "warn"}
    assert '"Losses known at inception"' in finding(case, "accepted_feature", **accepted).message
    assert case.flagged(accepted_features={"fuel": "Fine"}) == {
        "outcome_feature": "fail",
        "outcome_prediction": "fail",
    }


def test_a_sum_insured_that_gives_the_claim_size_only_warns():
    book, insured = PLANTER.book, PLANTER.rng.lognormal(9, 1, PLANTER.size)
    paid_in_full = insured[book.claims["cover"].gather(book.positions["claim"])]
    book = replace(
        PLANTER.feature(insured).experience, positions=book.positions.with_columns(incurred=paid_in_full)
    )
    assert Case(book).flagged() == {"outcome_size": "warn"}


def test_slight_faults_warn_without_blocking():
    starts = PLANTER.book.covers["start_date"]
    assert PLANTER.moved_claims(0.005).flagged() == {"same_claim": "warn"}
    assert PLANTER.given(priced_at=starts.dt.offset_by("3d")).flagged() == {"priced_late": "warn"}
    assert PLANTER.given(trained_through=date(2025, 1, 7), judged=[]).flagged() == {"periods": "warn"}
    in_sample = PLANTER.given(trained_through=date(2024, 12, 31)).final()
    assert in_sample.flagged() == {"judged_periods": "warn"}


def test_pricing_only_the_claimants_late_blocks():
    covers = PLANTER.book.covers
    late = pl.Series((PLANTER.counts > 0) & (PLANTER.rng.random(PLANTER.size) < 0.2))
    found = finding(
        PLANTER.given(priced_at=covers["end_date"].zip_with(late, covers["start_date"])), "priced_late"
    )
    assert found.blocks
    assert found.figures["share_earned_before_pricing"] < 0.05


def test_straddling_policies_are_counted():
    covers = PLANTER.book.covers
    straddling = covers.filter(pl.col("start_date").dt.year() == 2024, pl.col("end_date").dt.year() == 2025)
    found = finding(PLANTER.given(trained_through=date(2024, 12, 31)), "periods")
    assert (found.status, found.figures["straddling_covers"]) == ("pass", straddling.height)


@pytest.mark.parametrize(
    ("months_to_develop", "chosen", "wanted"),
    [(None, None, None), (None, 18, 18), (6, None, None), (6, 18, 18), (40, None, 36), (40, 0, 36)],
)
def test_the_buffer_follows_the_pattern_then_the_line(months_to_develop, chosen, wanted):
    share = months_to_develop and (lambda months: min(months / months_to_develop, 1))
    case = PLANTER.given(trained_through=date(2023, 12, 31), share_developed=share)
    found = finding(case, "buffer", buffer_months=chosen)
    assert (found.figures["gap_months"], found.figures.get("recommended_months")) == (12, wanted)
    assert found.status == ("warn" if wanted else "pass")


def test_books_with_nothing_to_check_say_so():
    book = PLANTER.book
    no_claims = Case(book.with_claims(book.claims["accident_date"] > AS_OF))
    assert finding(no_claims, "outcome_feature").status == "too_little_data"
    young = Case(book.rewind(date(2020, 2, 14)), {"calibration_years": [], "judged": []})
    assert {each.status for each in young.findings()} == {"too_little_data"}
    assert Case(replace(book, features=pl.DataFrame())).flagged() == {}
    undated = PLANTER.given(priced_at=pl.repeat(None, PLANTER.size, dtype=pl.Date, eager=True))
    assert finding(undated, "priced_late").status == "too_little_data"
