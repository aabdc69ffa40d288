import json
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression

from insurance_monitor.conformal import ConformalIntervals, temporal_split
from insurance_monitor.errors import InputError

CONFORMAL = ["distributional", "split"]


def gamma(rows, seed):
    rng = np.random.default_rng(seed)
    mean = rng.lognormal(7.5, 0.4, rows)
    shape = 1_800 / mean
    return mean, rng.gamma(shape, mean / shape)


def compound(rows, seed, frequency=0.06, exposure=None):
    """Poisson claims with gamma sizes of mean 1,000: the outcome, and the keywords that describe its rows."""
    rng = np.random.default_rng(seed)
    rate = frequency * rng.lognormal(-0.18, 0.6, rows)
    exposure = rng.uniform(0.05, 1, rows) if exposure is None else np.full(rows, exposure)
    return rng.gamma(rng.poisson(rate * exposure) * 0.8, 1_250), {
        "predictions": rate * 1_000,
        "exposure": exposure,
    }


def calibrated(mean, outcome, **settings):
    return ConformalIntervals(**settings).calibrate(None, outcome, predictions=mean)


def covered(intervals, outcome):
    return (intervals["lower"].to_numpy() <= outcome) & (outcome <= intervals["upper"].to_numpy())


@pytest.mark.parametrize("side", ["two-sided", "upper"])
def test_default_holds_in_every_decile_when_spread_grows_with_the_mean(side):
    mean, outcome = gamma(200_000, 1)
    table = calibrated(*gamma(40_000, 0)).coverage(None, outcome, 0.9, side, predictions=mean)
    assert table["rows"].to_list() == [20_000] * 10
    assert (table["coverage"] - 0.9).abs().max() < 0.012


def features_of(mean):
    return pl.DataFrame({"size": mean, "band": np.where(mean > 2_000, "high", "low"), "empty": None})


def test_training_rows_steady_a_small_calibration():
    def error(seed, fit):
        fitted, (mean, outcome) = ConformalIntervals(), gamma(10_000, seed)
        if fit:
            fitted.fit(features_of(mean), outcome, predictions=mean)
        mean, outcome = gamma(500, seed + 100)
        upper = fitted.calibrate(None, outcome, predictions=mean).intervals(
            side="upper", predictions=[1e3, 4e3]
        )["upper"]
        true = stats.gamma.ppf(0.9, [1.8, 0.45]) * [1e3 / 1.8, 4e3 / 0.45]
        return abs(np.log(upper[1] / upper[0] * true[0] / true[1]))

    alone, helped = (np.mean([error(seed, fit) for seed in range(12)]) for fit in (False, True))
    assert helped < 0.6 * alone


def test_training_rows_that_the_calibration_contradicts_are_ignored():
    (mean, outcome), calibration = gamma(30_000, 0), gamma(5_000, 1)
    fitted = ConformalIntervals().fit(features_of(mean), outcome * mean / 2_000, predictions=mean)
    assert (
        fitted.calibrate(None, calibration[1], predictions=calibration[0]).predictor
        == calibrated(*calibration).predictor
    )


@pytest.mark.parametrize("frequency", [0.06, 1.0, 30.0])
@pytest.mark.parametrize("level", [0.9, 0.99])
def test_part_years_calibrate_a_full_year_quote(frequency, level):
    outcome, rows = compound(100_000, 0, frequency)
    fitted = ConformalIntervals().calibrate(None, outcome, **rows)
    outcome, rows = compound(200_000, 1, frequency, exposure=1.0)
    table = fitted.coverage(None, outcome, level, **rows)
    assert ((1 - table["coverage"]) / (1 - table["attainable"])).is_between(0.5, 1.5).all()


def test_attainable_coverage_is_the_chance_of_no_claim_where_that_beats_the_level():
    outcome, rows = compound(100_000, 0, 0.01, exposure=1.0)
    table = ConformalIntervals().calibrate(None, outcome, **rows).coverage(None, outcome, **rows)
    np.testing.assert_allclose(
        1 - table["attainable"], -np.expm1(-table["mean_prediction"] / 1_000), rtol=0.25
    )


@pytest.mark.parametrize("score", ["absolute", "pearson", "tweedie", "deviance", "anscombe"])
@pytest.mark.parametrize("side", ["two-sided", "upper"])
def test_every_score_covers_with_exposure_in_both_steps(score, side):
    (outcome, rows), (later, later_rows) = compound(20_000, 0, 5.0), compound(40_000, 1, 5.0)
    fitted = ConformalIntervals(method="split", score=score).calibrate(None, outcome, **rows)
    assert covered(fitted.intervals(side=side, **later_rows), later).mean() == pytest.approx(0.9, abs=0.008)


@pytest.mark.parametrize("method", CONFORMAL)
def test_lower_bound_stays_at_zero_on_a_book_of_zeros(method):
    outcome, rows = compound(20_000, 0)
    assert (
        ConformalIntervals(method=method).calibrate(None, outcome, **rows).intervals(**rows)["lower"].max()
        == 0
    )


def test_large_counts_get_their_poisson_interval():
    rng = np.random.default_rng(0)
    mean = rng.uniform(0.1, 300, 30_000)
    fitted = ConformalIntervals(target="count").calibrate(None, rng.poisson(mean), predictions=mean)
    lower, _, upper = fitted.intervals(predictions=[200.0]).row(0)
    assert stats.poisson.cdf(upper, 200) - stats.poisson.cdf(lower - 1, 200) == pytest.approx(0.91, abs=0.02)
    assert upper - lower < 50


@pytest.mark.parametrize("method", CONFORMAL)
def test_negative_amounts_are_covered(method):
    def recoveries(seed):
        mean, outcome = gamma(30_000, seed)
        return mean, outcome * np.random.default_rng(seed).choice([0, 1, -0.3], 30_000, p=[0.8, 0.16, 0.04])

    mean, outcome = recoveries(1)
    intervals = calibrated(*recoveries(0), method=method).intervals(level=0.99, predictions=mean)
    assert covered(intervals, outcome).mean() == pytest.approx(0.99, abs=0.003)


def test_a_few_recoveries_pull_the_lower_bound_below_zero_only_at_high_levels():
    outcome, rows = compound(50_000, 0, 0.5)
    outcome[:250] = -100.0 - np.arange(250)
    fitted = ConformalIntervals().calibrate(None, outcome, **rows)
    usual, high = (fitted.intervals(level=level, predictions=[500.0])["lower"][0] for level in (0.9, 0.999))
    assert high < usual == 0


@pytest.mark.parametrize("method", [*CONFORMAL, "parametric"])
def test_no_finite_bound_without_the_rows_to_support_it(method):
    fitted = (calibrated(*gamma(rows, 0), method=method) for rows in range(1, 16))
    finite = [np.isfinite(each.intervals(predictions=[1e3])["upper"][0]) for each in fitted]
    assert finite == [rows >= (9 if method == "parametric" else 13) for rows in range(1, 16)]


def test_three_claims_cannot_place_a_bound_deep_in_a_risky_policys_tail():
    outcome = np.r_[500.0, 900.0, 4_000.0, np.zeros(997)]
    upper = calibrated(np.full(1_000, 5.0), outcome).intervals(level=0.99, predictions=[5.0, 500.0])["upper"]
    assert upper.to_list() == [0, np.inf]


@pytest.mark.parametrize("method", CONFORMAL)
def test_a_fixed_benefit_lies_inside_its_own_interval(method):
    intervals = calibrated(np.full(500, 1_100.0), np.full(500, 1_204.0), method=method).intervals(
        predictions=[1_100.0]
    )
    assert covered(intervals, 1_204.0).all()


def test_missing_values_are_set_aside_and_counted():
    mean, outcome = gamma(1_000, 0)
    clean = calibrated(mean[2:], outcome[2:]).intervals(predictions=[2e3])
    outcome[0] = mean[1] = np.nan
    fitted = calibrated(mean, outcome)
    assert fitted.set_aside == 2
    assert fitted.intervals(predictions=[2e3]).equals(clean)


@pytest.mark.parametrize("tariff", [[700.0], [500.0, 900.0, 2_000.0]])
def test_equal_predictions_share_a_bin(tariff):
    mean = np.resize(tariff, 3_000)
    outcome = np.random.default_rng(0).exponential(mean)
    table = calibrated(mean, outcome).coverage(None, outcome, predictions=mean)
    assert table["mean_prediction"].to_list() == pytest.approx(tariff)


def test_table_figures_match_a_count_by_hand():
    fitted = calibrated(np.full(20, 100.0), np.full(20, 110.0), method="split", score="absolute")
    row = fitted.coverage(None, [85, 95, 105, 130], predictions=[100] * 4).row(0, named=True)
    wilson = stats.binomtest(2, 4).proportion_ci(method="wilson")
    expected = {
        "coverage": 0.5,
        "below": 0.25,
        "above": 0.25,
        "width": 20,
        "interval_score": 20 + 20 * 25 / 4,
    }
    expected |= {"coverage_low": wilson.low, "coverage_high": wilson.high}
    assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_an_unbounded_table_keeps_its_types():
    table = calibrated(*gamma(5, 0)).coverage(None, [1.0, 2.0], predictions=[1.0, 1.0], by=[date.max, None])
    assert table["group", "rows", "width"].rows() == [("9999-12-31", 1, np.inf), ("(missing)", 1, np.inf)]
    assert table["rows"].dtype == pl.Int64


def two_kinds(rows, seed):
    rng = np.random.default_rng(seed)
    wild = rng.random(rows) < 0.3
    kind = np.where(wild, "fleet", "private").tolist()
    return pl.DataFrame(
        {"kind": kind, "price": 1_000.0, "loss": 1_000 + rng.normal(0, np.where(wild, 200, 20))}
    )


@pytest.mark.parametrize("settings", [{"method": "locally_weighted"}, {"segment": "kind"}])
def test_a_text_feature_carries_spread_through_a_saved_calibration(settings):
    fitted = ConformalIntervals(**settings).calibrate(two_kinds(6_000, 0), "loss", predictions="price")
    loaded = ConformalIntervals.from_json(json.loads(json.dumps(fitted.to_json(), allow_nan=False)))
    table = loaded.coverage(two_kinds(20_000, 1), "loss", by="kind", predictions="price")
    assert table["coverage"].to_list() == pytest.approx([0.9, 0.9], abs=0.03)
    unseen = pl.DataFrame({"kind": ["taxi", None], "price": 1_000.0})
    assert loaded.intervals(unseen, predictions="price")["upper"].is_finite().all()


def test_spread_model_sees_no_calibration_row_and_is_repeatable():
    def run(calibration_seed):
        fitted = ConformalIntervals(method="locally_weighted").fit(
            two_kinds(500, 0), "loss", predictions="price"
        )
        return fitted.calibrate(two_kinds(400, calibration_seed), "loss", predictions="price").predictor

    assert run(1).spread == run(2).spread


@pytest.mark.parametrize("settings", [{}, {"method": "locally_weighted"}])
def test_polars_pandas_and_numpy_give_the_same_intervals(settings):
    mean, outcome = gamma(500, 0)
    X = np.column_stack([mean, np.sqrt(mean)])

    class Model:
        def predict(self, X):
            return LinearRegression().fit(np.eye(3, 2), [1, 0, 0]).predict(np.asarray(X))

    forms = [(X, outcome), (pd.DataFrame(X), pd.Series(outcome)), (pl.DataFrame(X), pl.Series(outcome))]
    forms.append((X.tolist(), outcome.tolist()))
    first, *others = (ConformalIntervals(Model(), **settings).calibrate(X, y).intervals(X) for X, y in forms)
    for other in others:
        np.testing.assert_allclose(other.to_numpy(), first.to_numpy(), rtol=1e-6)


@given(
    st.integers(0, 10**6), st.integers(1, 300), st.sampled_from([0.01, 0.5, 20]), st.sampled_from(CONFORMAL)
)
def test_intervals_nest_and_hold_no_nan(seed, size, frequency, method):
    outcome, rows = compound(size, seed, frequency)
    fitted = ConformalIntervals(method=method).calibrate(None, outcome, **rows)
    extreme = {"predictions": [0, 1e-9, 50, 1e4, 1e9], "exposure": [1, 1e-3, 0, 1, 40]}
    ends = np.array([fitted.intervals(level=at, **extreme).to_numpy() for at in (0.5, 0.9, 0.99)])
    assert (ends[:, :, 0] >= 0).all() and (ends[:, :, 0] <= ends[:, :, 2]).all()
    assert (ends[1:, :, 2] >= ends[:-1, :, 2]).all() and (ends[1:, :, 0] <= ends[:-1, :, 0]).all()


@given(st.floats(1e-3, 1e4))
def test_a_change_of_currency_only_rescales(rate):
    mean, outcome = gamma(300, 0)
    expected = calibrated(mean, outcome).intervals(predictions=mean).to_numpy() * rate
    found = calibrated(mean * rate, outcome * rate).intervals(predictions=mean * rate).to_numpy()
    np.testing.assert_allclose(found, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fitted: fitted.intervals(level=90, predictions=[1]), "Write 90% as 0.9"),
        (lambda fitted: fitted.intervals(side="lower", predictions=[1]), "'two-sided' or 'upper'"),
        (lambda fitted: fitted.intervals(predictions=[1, None, -1]), "on 2 rows, first on row 2"),
        (lambda fitted: fitted.intervals(predictions=[1, 2], exposure=[1]), "1 values, but there are 2"),
        (lambda fitted: fitted.intervals(predictions=[1], exposures=[1]), "not exposures"),
        (lambda fitted: fitted.intervals(predictions=[1], frequency=[1]), "both when calibrating"),
        (lambda fitted: fitted.intervals(predictions=["a"]), "must hold numbers"),
        (lambda fitted: fitted.intervals(), "Pass predictions="),
        (lambda fitted: fitted.calibrate(None, [None], predictions=[1]), "no row"),
        (lambda _: ConformalIntervals().intervals(predictions=[1]), "Call calibrate"),
        (lambda _: ConformalIntervals(metod="split"), "Did you mean 'method'"),
        (lambda _: ConformalIntervals(target="count").calibrate(None, [0.4], predictions=[1]), "not rates"),
    ],
)
def test_bad_input_names_the_rule(call, message):
    with pytest.raises(InputError, match=message):
        call(calibrated(*gamma(50, 0)))


SYDNEY = ZoneInfo("Australia/Sydney")


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
@pytest.mark.parametrize(
    "when",
    [
        [2023, 2021, 2022, 2023],
        [date(2023, 1, 1), date(2021, 5, 1), date(2022, 12, 31), date(2023, 8, 1)],
        ["2023-01-01", "2021-05-01", "2022-12-31T23:00", "2023-08-01"],
        [datetime(year, 1, 1, 1, tzinfo=SYDNEY) for year in (2023, 2021, 2022, 2023)],
    ],
)
def test_temporal_split_keeps_years_whole(frame, when):
    train, calibration = temporal_split(frame({"when": when, "id": range(4)}), "when")
    assert (list(train["id"]), list(calibration["id"])) == ([1, 2], [0, 3])


def test_temporal_split_by_quarter_and_its_refusals():
    when = [datetime(2023, month, 1, tzinfo=UTC) for month in range(1, 13)]
    assert temporal_split(np.arange(12), when, 2, "quarter")[1].tolist() == [6, 7, 8, 9, 10, 11]
    with pytest.raises(InputError, match="finer grain"):
        temporal_split(np.arange(12), when)
    with pytest.raises(InputError, match="1 rows have no date"):
        temporal_split(np.arange(3), [2021, None, 2022])


@pytest.mark.parametrize("loss", ["Poisson", "Tweedie:variance_power=1.5", "RMSE"])
def test_a_catboost_model_predicts_on_the_response_scale_however_it_was_loaded(loss, tmp_path):
    from catboost import CatBoost, CatBoostRegressor
    from sklearn.pipeline import make_pipeline

    rng = np.random.default_rng(0)
    X = rng.random((500, 2))
    y = rng.poisson(3 + X[:, 0])
    trained = CatBoostRegressor(20, loss_function=loss, verbose=False, allow_writing_files=False).fit(X, y)
    trained.save_model(path := tmp_path / "model.cbm")
    loaded = [kind().load_model(blob=path.read_bytes()) for kind in (CatBoost, CatBoostRegressor)]
    for model in (trained, *loaded, CatBoost().load_model(path), make_pipeline(loaded[1])):
        point = ConformalIntervals(model, "count").calibrate(X, y).intervals(X)["point"]
        assert point.to_numpy() == pytest.approx(trained.predict(X))
    del loaded[0].get_metadata()["params"]
    with pytest.raises(InputError, match="does not record its loss"):
        ConformalIntervals(loaded[0], "count").calibrate(X, y)
