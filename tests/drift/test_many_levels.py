from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.drift.books import AS_OF, ONSET, book, detect, failing


def with_area(levels, policies=30_000, seed=0, change=None, since=ONSET):
    """A stable book with a random area, which ``change`` rewrites on the policies written ``since``."""
    known, rng = book(policies=policies).experience(AS_OF), np.random.default_rng(seed)
    area = rng.integers(levels, size=known.covers.height)
    if change:
        area = np.where(known.covers["start_date"] >= since, change(area, rng.random(len(area))), area)
    text = "A" + pl.Series(area).cast(pl.String)
    return replace(known, features=known.features.with_columns(area=text.cast(pl.Enum(text.unique().sort()))))


@pytest.mark.parametrize(
    ("level", "share", "since"), [(7, 0.4, ONSET), (7, 0.03, date(2021, 9, 1)), (999, 0.03, date(2021, 9, 1))]
)
def test_a_rare_or_new_level_that_grows_is_named(level, share, since):
    known = with_area(300, change=lambda area, luck: np.where(luck < share, level, area), since=since)
    alert = failing(detect(known))["mix", "area"]
    assert f"area A{level} has gone from 0." in alert.message
    assert (alert.action == "check the data") == (level == 999)
    assert failing(detect(known, [alert]))["mix", "area"].message == alert.message


@pytest.mark.parametrize(("levels", "policies"), [(10_000, 30_000), (10_000, 3_000), (250, 3_000)])
def test_random_levels_are_no_change_of_mix(levels, policies):
    assert ("mix", "area") not in failing(detect(with_area(levels, policies)))


def test_levels_that_are_all_recoded_are_a_change_of_mix():
    alert = failing(detect(with_area(300, change=lambda area, _: area + 300)))["mix", "area"]
    assert "(new)" in alert.message
