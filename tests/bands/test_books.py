import json
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from insurance_monitor.checks.drift.banded_segments import segments_for
from insurance_monitor.checks.drift.segments import plain_segments
from insurance_monitor.modelling.bands.estimators import Bander
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.workflows.bands import band_book
from rigs.books import YEAR_END, cli, make_book, small_book


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    return make_book(tmp_path_factory.mktemp("bands"))


def test_the_command_prints_and_saves_bands(book, tmp_path):
    printed = cli("bands", book.path, "--as-of", YEAR_END, "--json", "--output", tmp_path / "bands.json")
    by_feature = {each["feature"]: each["bands"] for each in printed}
    assert list(by_feature) == book.settings.policies.features
    assert len(by_feature["vehicle_age"]) == 1
    assert by_feature["driver_age"][0]["label"].startswith("18-")
    earned = small_book().experience(YEAR_END).covers["exposure"].sum()
    assert [sum(band["exposure"] for band in bands) for bands in by_feature.values()] == pytest.approx(
        [earned] * 6
    )
    saved = Bander.from_json((tmp_path / "bands.json").read_text())
    assert set(saved.transform(small_book().policies)["region"]) == {
        band["label"] for band in by_feature["region"]
    }
    assert json.loads((tmp_path / "bands.json").read_text()) == printed


def test_frequency_is_at_ultimate_before_any_model_is_fitted(tmp_path):
    slow = simulate(Scenario(10_000, 2020, 4, frequency=0.3, tail="long"), seed=2)
    book = make_book(tmp_path, book=slow, edits=[('"pred_frequency"', '"frequency.cbm"')])
    bands = band_book(book, YEAR_END)[0]["bands"]
    ultimate = (slow.accidents["accident_date"] <= YEAR_END).sum()
    assert slow.experience(YEAR_END).claims.height < 0.9 * ultimate
    assert sum(band["exposure"] * band["frequency"] for band in bands) == pytest.approx(ultimate, rel=0.02)


def test_segments_stay_put_through_later_months_and_drift(book):
    drifting = simulate(Scenario(5_000, 2020, 5, frequency=0.3, drifts=(Drift("mix", date(2022, 6, 1), 3),)))
    early, late = (
        segments_for(drifting.experience(day), book.settings)
        for day in (date(2022, 1, 31), date(2024, 12, 31))
    )
    for name, labels in early.items():
        assert labels.null_count() == 0
        assert labels.equals(late[name].head(len(labels)), check_dtypes=True)
    assert "Electric" in late["fuel"]
    assert late["driver_age"].value_counts(normalize=True)["proportion"].max() < 0.45


def test_many_levels_are_grouped_and_large_ones_keep_their_names(book):
    experience = small_book().experience(YEAR_END)
    rng, age = np.random.default_rng(0), experience.features["driver_age"].to_numpy()
    job = np.where(rng.random(len(age)) < 0.1, "Teacher", [f"job {years:.0f}" for years in age])
    features = pl.DataFrame(
        {
            "job": pl.Series(job, dtype=pl.Enum(np.unique(job))),
            "*": pl.Series([None] * len(age), dtype=pl.Float32),
        }
    )
    segments = segments_for(replace(experience, features=features), book.settings)
    assert ((segments["job"] == "Teacher").to_numpy() == (job == "Teacher")).all()
    assert any(label.endswith(" more") for label in segments["job"].unique())
    assert set(segments["*"]) == {"(missing)"}


def test_a_book_that_starts_after_training_has_plain_segments(book):
    experience = simulate(Scenario(1_000, 2022, 2)).experience(YEAR_END)
    assert pl.DataFrame(segments_for(experience, book.settings)).equals(
        pl.DataFrame(plain_segments(experience.features))
    )
