"""An open alert is followed until a rebase or a refit mends its cause."""

from datetime import date

import polars as pl
import pytest

from tests.drift.books import AS_OF, book, detect, failing, scaled, statuses

LATER = date(2022, 6, 30)


@pytest.mark.parametrize("written_from", [date.min, date(2022, 1, 1), date(2022, 2, 15)])
@pytest.mark.parametrize("kind", ["frequency", "severity"])
def test_a_rebase_clears_the_alert_and_is_no_change_of_mix(kind, written_from):
    drifted = book(kind, 1.3)
    alert = failing(detect(drifted.experience(AS_OF)))[kind, None]
    rebased = scaled(drifted.experience(LATER), 1.3, written_from, kind)
    result = detect(rebased, [alert])
    assert statuses(result, kind) == {"pass"}
    assert not failing(result)
    assert not failing(detect(rebased))


def test_too_small_a_rebase_asks_only_for_the_rest():
    rebased = scaled(book("frequency", 1.4).experience(LATER), 1.15, date(2022, 1, 1))
    level = failing(detect(rebased))["frequency", None].figures["level"]["value"]
    assert level == pytest.approx(1.4 / 1.15 - 1, abs=0.05)


def test_predictions_that_change_shape_are_a_new_model_and_no_change_of_mix():
    known = book().experience(AS_OF)
    raised = (pl.col("start_date") >= date(2021, 6, 1)) & (pl.col("frequency") > 0.11)
    kinds = {kind for kind, _ in failing(detect(scaled(known, 1 + 0.4 * raised)))}
    assert "frequency" in kinds and "mix" not in kinds


@pytest.mark.parametrize(
    ("kind", "size", "key"), [("mix", 1.5, ("mix", "driver_age")), ("reporting", 3, ("development", None))]
)
def test_mix_and_development_alerts_last_until_a_refit(kind, size, key):
    alert = failing(detect(book(kind, size).experience(AS_OF)))[key]
    later = book(kind, size).experience(LATER)
    assert list(failing(detect(later, [alert]))) == [key]
    refitted = detect(later, [alert], trained=AS_OF)
    assert statuses(refitted, *key) == {"pass"}
    assert not failing(refitted)


def test_an_alert_follows_its_segment_when_the_bands_are_redrawn():
    alert = failing(detect(book("segment", 2).experience(AS_OF)))["frequency", "fuel=Electric"]
    later = book("segment", 2).experience(LATER)
    merged = later.features["fuel"].cast(pl.String).replace({"Electric": "Other", "Diesel": "Other"})
    segments = {"fuel": merged.cast(pl.Enum(["Other", "Petrol"]))}
    assert list(failing(detect(later, [alert], segments=segments))) == [("frequency", "fuel=Electric")]
    mended = scaled(later, 1.0 + (later.features["fuel"] == "Electric").cast(pl.Float64))
    assert statuses(detect(mended, [alert], segments=segments), "frequency", "fuel=Electric") == {"pass"}
