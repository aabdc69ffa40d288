import html
import shutil
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from insurance_monitor.development import ActualExpected, develop_book
from insurance_monitor.modelling.challenger import challenge
from insurance_monitor.modelling.challenger.arms import WARM
from insurance_monitor.models.history import ModelHistory
from insurance_monitor.pipeline.advice import advise
from insurance_monitor.pipeline.books import books_of, open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.simulation import Drift, simulate
from insurance_monitor.workflows.challenge import baseline_of, challenge_book
from insurance_monitor.workflows.demo_perils import Peril, write_perils
from insurance_monitor.workflows.evidence import export_pack
from rigs.books import SMALL, YEAR_END, cli, make_book, small_book
from tests.report.links import dead_links, members_of

FEWER_FEATURES = '"vehicle_age", "ncd_years", "mileage", "region", ', ""

warm_challenge = partial(challenge, arms=list(WARM.values()))


def drifted(kind, size):
    return simulate(replace(SMALL, drifts=(Drift(kind, date(2022, 1, 1), size),)), seed=1)


def quickly(experience, book):
    advised = advise(
        experience, ModelHistory.of(experience, book.settings.model.trained_through), book.settings
    )
    given = advised.table, book.settings, baseline_of(advised), advised.segments
    return warm_challenge(*given, lambda: False)


@pytest.fixture(autouse=True)
def _warm_arms_only(monkeypatch):
    """The other arms are most of the time, and the tests that use the command line run them all."""
    monkeypatch.setattr("insurance_monitor.workflows.challenge.challenge", warm_challenge)


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    return make_book(tmp_path_factory.mktemp("challenge"), book=drifted("ranking", -1), name="<b>motor")


@pytest.fixture(scope="module")
def decided(book):
    return cli("challenge", book.path, "--as-of", YEAR_END, "--minutes", 0, "--json")


def test_relativities_that_have_turned_round_replace_the_frequency_model(decided):
    assert (decided["verdict"], decided["replace"]) == ("replace", ["frequency"])
    contest = decided["contests"]["frequency"]
    assert "driver_age" in contest["champion_errs_on"]
    young = next(row for row in contest["relativities"] if row["feature"] == "driver_age")
    assert young["relativity"] < 0.6
    assert 0.2 < contest["gain"] / (3_000 * 0.3 * 3_500) < 1.5
    assert "The refit answers the alert on ranking." in decided["reason"]
    assert [each["seeds"] for each in decided["contests"]["cost"]["entrants"]] == [1] * 3 + [4] * 12
    page = Path(decided["report"]).read_text()
    assert "Replace the model" in page
    assert "<b>motor" not in page


def test_the_level_is_that_of_the_runs_own_table(book, decided):
    experience = book.experience(YEAR_END)
    table = ActualExpected(experience, develop_book(experience, book.settings.development))
    assert set(decided["contests"]) == set(table.measures)
    for measure, contest in decided["contests"].items():
        level = table.level(measure, date(2023, 1, 1), YEAR_END, 0.99)
        assert contest["level"] == {"factor": level.value, "lower": level.lower, "upper": level.upper}
        champion = next(each for each in contest["entrants"] if each["name"] == "champion")
        assert champion["balance"] == pytest.approx(level.value, rel=0.02)


def test_the_candidate_works_as_the_books_model(book, decided):
    shutil.copy(decided["candidates"]["frequency"]["path"], book.folder / "frequency-refit.cbm")
    adopted = book.folder / "refit.toml"
    adopted.write_text(book.path.read_text().replace("pred_frequency", "frequency-refit.cbm"))
    old, new = (each.experience(YEAR_END) for each in (book, open_book(adopted)))
    truth = 1 / old.covers["frequency"].to_numpy()
    truth *= old.covers["frequency"].mean() / truth.mean()
    assert new.covers["frequency"].mean() == pytest.approx(truth.mean(), rel=0.08)
    assert np.corrcoef(new.covers["frequency"], truth)[0, 1] > 0.6


def test_a_second_challenge_leaves_the_first_on_the_ledger(tmp_path):
    book = make_book(tmp_path, edits=[('severity = "pred_severity"', ""), FEWER_FEATURES])
    first = challenge_book(book, YEAR_END).document()
    second = cli("challenge", book.path, "--as-of", YEAR_END, "--minutes", 0)
    assert (first["verdict"], list(first["contests"])) == ("keep", ["frequency"])
    assert f"Verdict: keep. {first['reason']}" in second
    assert Path(first["report"]).parent.name not in second
    cli("audit", "verify", book.path)
    run_month(book, YEAR_END)
    members = members_of(export_pack(book.store))
    assert (
        members["index.html"].count(b"/challenge.html")
        == sum(each.endswith("challenge.html") for each in members)
        == 2
    )
    assert dead_links(members) == []
    Path(first["candidates"]["frequency"]["path"]).unlink()
    cli("audit", "verify", book.path, status=1)


def test_a_perils_page_names_it_and_its_own_model(tmp_path):
    perils = {"damage": Peril(), "theft": Peril(drifts=(Drift("ranking", date(2022, 7, 1), -0.2),))}
    path = write_perils(SMALL, perils, tmp_path)
    text = path.read_text().replace('model.severity = "theft_severity"', "")
    path.write_text(text.replace(*FEWER_FEATURES))
    [theft] = books_of(open_book(path), "theft")
    page = html.unescape(Path(challenge_book(theft, YEAR_END, minutes=0).report).read_text())
    assert "<h1>motor: theft</h1>" in page
    assert """set frequency = "theft-frequency-refit.cbm" in the model of the peril 'theft'.""" in page


def test_a_uniform_shift_is_rebased(book):
    verdict = quickly(drifted("severity", 1.4).experience(YEAR_END), book).verdict
    assert (verdict.action, verdict.factors) == ("rebase", pytest.approx({"severity": 1.4}, rel=0.1))


def test_the_challenge_gives_the_runs_own_advice_where_no_refit_beats_it(tmp_path):
    edits = [('severity = "pred_severity"', ""), FEWER_FEATURES]
    book = make_book(tmp_path, book=drifted("segment", 2), edits=edits)
    run = run_month(book, YEAR_END)
    decided = challenge_book(book, YEAR_END, minutes=0).document()
    assert (decided["verdict"], decided["factors"]) == ("rebase", {"frequency": 1})
    assert decided["indication"].items() <= run["indication"].items()
    assert (
        Path(decided["tables"]["frequency"]).read_text()
        == Path(run["indication"]["tables"]["frequency"]).read_text()
    )
    assert "The rebase answers the alert on frequency in fuel=Electric." in decided["reason"]


def test_a_true_cost_model_is_kept_despite_recoveries_and_odd_features(book):
    experience = small_book().experience(YEAR_END)
    odd = replace(
        experience,
        covers=experience.covers.drop("frequency", "severity"),
        positions=experience.positions.with_columns(
            incurred=pl.when(pl.col("claim") % 100 == 0).then(-50.0).otherwise("incurred")
        ),
        features=experience.features.select(
            "fuel", pl.col("region").alias("r, (x)"), empty=pl.lit(None, pl.Float32), one=1.0
        ),
    )
    model = book.settings.model.model_copy(update={"frequency": None, "severity": None, "cost": "cost"})
    outcome = quickly(odd, replace(book, settings=book.settings.model_copy(update={"model": model})))
    assert (outcome.verdict.action, list(outcome.candidates)) == ("keep", ["cost"])
