import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.linear_model import PoissonRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from insurance_monitor.errors import MonitorError
from insurance_monitor.modelling.bands.estimators import Bander, Selector

ROWS = 20_000
KINDS = ("frequency", "binary", "ordered", "classes", "amount")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def target(kind, rate, rng):
    counts = rng.poisson(rate)
    return {
        "frequency": counts,
        "binary": counts > 0,
        "ordered": np.minimum(counts, 2),
        "classes": np.array(["none", "one", "more"])[np.minimum(counts, 2)],
        "amount": counts * rng.lognormal(7, 1.5, len(rate)),
    }[kind]


def labels(values, y, **options):
    return (
        Bander(**options)
        .fit(pl.DataFrame({"x": values}), y, time=np.arange(len(y)))
        .table()["label"]
        .to_list()
    )


@pytest.mark.parametrize("kind", KINDS)
def test_steps_are_found_and_noise_is_left_whole(kind, rng):
    age = rng.integers(18, 80, ROWS)
    noise = {f"number {n}": rng.normal(size=ROWS) for n in range(15)}
    noise |= {f"text {n}": rng.integers(0, 2 + n**2, ROWS).astype(str) for n in range(15)}
    y = target(kind, np.select([age < 25, age >= 70], [1.2, 0.8], 0.2), rng)
    found, *others = Bander(kind).fit(pl.DataFrame({"age": age, **noise}), y).bandings_
    assert {25, 70} <= set(found.cuts)
    assert sum(each.is_split for each in others) <= 2


def test_frequency_is_per_unit_of_exposure(rng):
    short = rng.random(ROWS) < 0.5
    exposure = np.where(short, 0.2, 1.0)
    table = Bander().fit(pl.DataFrame({"short": short}), rng.poisson(0.5 * exposure), exposure).table()
    assert table["label"].to_list() == ["all"]
    assert table["rate"][0] == pytest.approx(0.5, rel=0.04)


def test_a_declared_order_keeps_the_ends_apart(rng):
    order, grade = ["low", "medium", "high"], rng.integers(0, 3, ROWS)
    values, y = np.array(order)[grade], rng.poisson(np.where(grade == 1, 0.1, 0.4))
    assert labels(values, y, max_bands=2) == ["medium", "high, low"]
    assert labels(values, y, orders={"x": order}) == order
    declared = pd.DataFrame({"x": pd.Categorical(values, order, ordered=True)})
    assert Bander().fit(declared, y).table()["label"].to_list() == order


def test_a_step_that_reverses_later_gives_way_to_the_next_best(rng):
    x, late = rng.integers(0, 3, ROWS), np.arange(ROWS) > 0.7 * ROWS
    y = rng.poisson(np.where(late, np.array([0.1, 0.6, 0.4])[x], np.array([0.1, 0.4, 0.6])[x]))
    assert labels(x, y) == ["0", "1+"]
    assert labels(x, rng.poisson(np.where((x == 0) == late, 0.5, 0.2))) == ["all"]


def test_missing_values_have_their_own_band(rng):
    x, missing = rng.integers(0, 2, ROWS), rng.random(ROWS) < 0.05
    with_gaps = np.where(missing, np.nan, x)
    assert labels(with_gaps, rng.poisson(0.2 + 0.3 * x)) == ["0", "1+", "(missing)"]
    assert labels(with_gaps, rng.poisson(0.2 + missing)) == ["(present)", "(missing)"]
    complete = Bander().fit(pl.DataFrame({"x": x}), rng.poisson(0.2 + 0.3 * x))
    assert complete.transform(pl.DataFrame({"x": [None, -5, 9]}))["x"].to_list() == ["(missing)", "0", "1+"]


def test_unseen_levels_go_with_the_rare_ones_or_else_the_average(rng):
    x = rng.integers(0, 3, ROWS)
    levels, y = np.array(["a", "b", "(missing)"])[x], rng.poisson(0.1 + 0.3 * x)
    new = pl.DataFrame({"x": ["new", "(missing)", None]})
    assert Bander().fit(pl.DataFrame({"x": levels}), y).transform(new)["x"].to_list() == [
        "b",
        "(missing)*",
        "(missing)",
    ]
    levels[:10], y[:10] = "rare", 0
    assert Bander(max_bands=3).fit(pl.DataFrame({"x": levels}), y).transform(new)["x"][0] == "a, rare"


def test_thousands_of_thin_levels_are_grouped(rng):
    risk, level = rng.choice([0.1, 0.5], 2_000), rng.integers(0, 2_000, 100_000)
    postcodes = pl.DataFrame({"x": level.astype(str)})
    [banding] = Bander().fit(postcodes, rng.poisson(risk[level])).bandings_
    assert np.corrcoef(banding.codes(postcodes["x"]), risk[level])[0, 1] > 0.8


def test_one_huge_claim_draws_no_band_but_counts_in_the_rate(rng):
    amounts = np.append(1e9, rng.gamma(2, 500, ROWS - 1))
    table = Bander("amount").fit(pl.DataFrame({"x": rng.integers(0, 10, ROWS)}), amounts).table()
    assert table["rate"].to_list() == pytest.approx([amounts.mean()])


def test_a_cut_falls_alike_in_single_and_double_precision(rng):
    x = pl.DataFrame({"x": rng.choice([0.3, 0.7], ROWS)})
    y, single = rng.poisson(x["x"]), x.cast(pl.Float32)
    for fitted, applied in ((x, single), (single, x)):
        assert (
            Bander().fit(fitted, y).transform(applied)["x"].to_list()
            == np.where(x["x"] > 0.5, "0.7+", "<0.7").tolist()
        )


@given(
    st.integers(0, 10_000),
    st.sampled_from([1, 2, 10, 300, 3_000]),
    st.sampled_from(KINDS),
    st.integers(2, 6),
    st.sampled_from([0.02, 0.2]),
)
def test_any_bands_keep_their_limits_and_survive_saving(seed, rows, kind, max_bands, min_share):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    features = pl.DataFrame(
        {
            "number": np.where(rng.random(rows) < 0.1, rng.choice([np.nan, np.inf], rows), x * 1e-3 + 50),
            "^text.*$": np.round(2 * x).astype(str),
            "flag": x > 0,
            "constant": np.ones(rows),
            "no numbers": pl.Series([None] * rows, dtype=pl.Float32),
            "no text": pl.Series([None] * rows, dtype=pl.String),
        }
    )
    bander = Bander(kind, min_share, max_bands).fit(features, target(kind, 0.4 * np.exp(x), rng))
    banded = Bander.from_json(bander.to_json()).transform(features)
    assert banded.equals(bander.transform(features))
    for banding in bander.bandings_:
        assert dict(banded[banding.feature].rename("x").value_counts().rows()) == {
            b.label: b.exposure for b in banding.bands
        }
        shares = [band.share for band in banding.bands if band.label != "(missing)"]
        assert len(shares) <= max_bands
        assert min(shares) >= min_share - 1e-9


def test_it_serves_in_a_scikit_learn_pipeline_on_pandas(rng):
    X = pd.DataFrame({"age": rng.integers(18, 80, ROWS)}, index=np.arange(ROWS)[::-1])
    rate = np.where(X["age"] < 25, 1.0, 0.2)
    pipeline = clone(
        make_pipeline(Selector(), Bander(max_bands=2), OneHotEncoder(), PoissonRegressor(alpha=0))
    )
    assert pipeline.fit(X, rng.poisson(rate)).predict(X) == pytest.approx(rate, rel=0.1)
    assert X["age"].dtype == int


def test_the_selector_drops_copies_and_noise(rng):
    strong, weak = rng.normal(size=(2, ROWS))
    features = pl.DataFrame(
        {
            "noise": rng.random(ROWS),
            "weak": weak,
            "copy": strong + rng.normal(0, 0.25, ROWS),
            "strong": strong,
        }
    )
    y = rng.poisson(np.exp(0.6 * strong + 0.2 * weak - 1))
    selector = Selector().fit(features, y)
    assert selector.transform(features).columns == ["strong", "weak"]
    assert selector.ranking_["repeats"].to_list() == [None, "strong", None, None]
    assert Selector(most=1).fit(features, y).selected_ == ["strong"]


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"y": [0, np.nan, 1]}, "1 missing"),
        ({}, {"y": [0, 1]}, "3 rows of features and 2"),
        ({}, {"y": [0, -1, 1]}, "0 or more"),
        ({}, {"exposure": [0, 0, 0]}, "no exposure"),
        ({}, {"X": np.ones((3, 1))}, "DataFrame"),
        ({"target": "binary"}, {}, "at most 2"),
        ({"target": "freq"}, {}, "Did you mean 'frequency'"),
        ({"min_share": 5}, {}, "min_share"),
        ({"orders": {"x": ["a", "b"]}}, {}, "the level 'c'"),
        ({"orders": {"z": ["a", "b"]}}, {}, "no feature"),
    ],
)
def test_bad_input_is_named(options, arguments, message):
    with pytest.raises(MonitorError, match=message):
        Bander(**options).fit(**{"X": pl.DataFrame({"x": list("abc")}), "y": [0, 1, 2]} | arguments)
