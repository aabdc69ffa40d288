"""A model is given its features as it was trained on them. Expected values are CatBoost's own."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from catboost import CatBoostRegressor

from insurance_monitor.errors import InputError
from insurance_monitor.models.levels import training_levels
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.workflows.scoring import score_file
from rigs.books import YEAR_END, make_book, save, small_book

QUIET = {"verbose": False, "allow_writing_files": False, "iterations": 40, "depth": 3, "thread_count": 1}
BOOK = """name = "b"
[policies]
source = "policies.{}"
columns.claim_count = "n"
[model]
frequency = "model.cbm"
trained_through = 2019-12-31
"""
FORMATS = ["csv", "parquet", "xlsx"]


def fit(folder, levels, one_hot=2):
    rows = pl.DataFrame({"kind": levels * 40})
    model = CatBoostRegressor(
        cat_features=["kind"] * (rows["kind"].dtype == pl.String),
        one_hot_max_size=one_hot,
        ctr_target_border_count=4,
        **QUIET,
    )
    model.fit(rows, list(range(1, len(levels) + 1)) * 40).save_model(str(folder / "model.cbm"))
    return model.predict(rows.head(len(levels))).tolist()


def predicted(folder, values, suffix, more=""):
    rows = pl.DataFrame({"kind": values}).with_columns(policy_id=pl.int_range(pl.len()), year=2020, n=0)
    save(rows, folder / f"policies.{suffix}")
    (folder / "monitor.toml").write_text(BOOK.format(suffix) + more)
    return open_book(folder).experience(date(2020, 12, 31)).covers["frequency"].to_list()


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(
    ("trained_on", "written", "one_hot"),
    [
        (["1.0", "1.4", "2.0"], None, 2),
        (["1.0", "1.4", "2.0"], [1.0, 1.4, 2.0], 9),
        (["1.00", "1.40", "-1.00"], [1.0, 1.4, -1.0], 2),
        (["01", "02", "10"], [1, 2, 10], 2),
        (["1", "1.0", "01", "A ", "A"], None, 2),
        (["A ", "B ", "C "], ["A", "B", "C"], 9),
        (["True", "False", "nan"], None, 2),
        (["NA", "EU", "None"], None, 2),
        (["NA", "EU"], None, 2),
        (["EU", "NA"], None, 2),
    ],
)
def test_levels_reach_the_model_as_trained(tmp_path, trained_on, written, one_hot, suffix):
    own = fit(tmp_path, trained_on, one_hot)
    assert len(set(own)) == len(own)
    assert predicted(tmp_path, written or trained_on, suffix) == own


def test_a_word_among_a_workbooks_numbers_is_a_level(tmp_path):
    own = fit(tmp_path, ["1.0", "1.4", "NA"])
    assert predicted(tmp_path, pl.Series([1, 1.4, "NA"], dtype=pl.Object), "xlsx") == own


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_infinity_is_above_every_number_and_not_missing(tmp_path, suffix):
    values = [float("nan"), 1.0, 5.0, float("inf")]
    own = fit(tmp_path, values)
    assert predicted(tmp_path, values, suffix) == own


def test_a_word_for_missing_that_the_model_never_saw_takes_the_null_label(tmp_path):
    own = fit(tmp_path, ["a", "b", "missing"])
    assert predicted(tmp_path, ["a", "N/A", None], "csv", 'null_label = "missing"') == [
        own[0],
        own[2],
        own[2],
    ]


@pytest.mark.parametrize(
    ("trained_on", "written", "message"),
    [
        (["1", "1.0", "2"], [1.0, 2.0], "could be its level '1' or '1.0'"),
        (["1.0L", "1.4L", "2.0L"], [1.0, 1.4], "knows none of the values of 'kind'"),
        (["A", "A "], ["A", "A "], "does not say whether"),
    ],
)
def test_a_spelling_that_cannot_be_known_is_refused(tmp_path, trained_on, written, message):
    fit(tmp_path, trained_on)
    with pytest.raises(InputError, match=message):
        predicted(tmp_path, written, "parquet")


@pytest.mark.parametrize("seed", range(6))
def test_levels_are_found_for_a_feature_that_acts_only_in_combination(seed):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(0, 4, (3, 2_000))
    rows = pl.DataFrame({"a": a, "x": rng.random(2_000), "b": b, "c": c})
    target = a + 3 * (rows["x"].to_numpy() > 0.5) + 2 * ((a + b) % 2) + (b + c) % 2
    model = CatBoostRegressor(cat_features=["a", "b", "c"], random_seed=seed, **QUIET | {"depth": 5}).fit(
        rows, target
    )
    levels = training_levels(model)
    for name, importance in zip(rows.columns, model.feature_importances_, strict=True):
        if name != "x" and importance:
            assert levels[name].listed(["0", "1", "2", "3", "4", "1.0"]) == {"0", "1", "2", "3"}


def test_a_quote_does_not_depend_on_the_other_rows_in_its_file(tmp_path):
    number = pl.int_range(pl.len())
    policies = small_book().policies.with_columns(
        engine=pl.lit(pl.Series(["1.0", "1.4", "2.0", "NA"])).gather(number % 4),
        area=pl.lit(pl.Series(["1", "5", "2A"])).gather(number % 3),
    )
    model = CatBoostRegressor(cat_features=["engine"], **QUIET)
    model.fit(policies.select("engine"), 0.27 + np.arange(policies.height) % 4 / 50).save_model(
        str(tmp_path / "f.cbm")
    )
    edits = [('"pred_frequency"', '"f.cbm"'), ('"driver_age"', '"driver_age", "area"')]
    book = make_book(tmp_path, '[intervals]\nsegment = "area"\n', policies=policies, edits=edits)
    assert run_month(book, YEAR_END)["status"] == "completed"

    def quoted(rows, suffix):
        path = save(rows, tmp_path / f"quotes.{suffix}")
        return score_file(book, path, "cost", 0.9, "two-sided", None, {}).rows.select("point", "upper")

    quotes = policies.select("engine", "area", "pred_severity").head(4).with_columns(pred_severity=1_000)
    together = quoted(quotes, "csv")
    assert together["point"].to_list() == pytest.approx(1_000 * model.predict(quotes.select("engine")))
    for suffix in FORMATS:
        assert pl.concat(quoted(row, suffix) for row in quotes.iter_slices(1)).equals(together)
        assert quoted(quotes.head(1).cast({"engine": pl.Float64, "area": pl.Int64}), suffix).equals(
            together.head(1)
        )
