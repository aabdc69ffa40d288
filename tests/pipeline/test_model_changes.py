"""A team refits and rebases, on simulated books whose truth is known."""

import json
import shutil
from datetime import date
from functools import cache
from pathlib import Path

import polars as pl
import pytest

from insurance_monitor.errors import ConfigError
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.results.reading import read_result
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.workflows.scoring import score_file
from rigs.books import cli, make_book, small_book
from rigs.repricing import HABITS, OLD_CURVES, rebase, refit, reprice

ADVISED, ACTED, AUGUST, OCTOBER = date(2024, 7, 31), date(2024, 8, 1), date(2024, 8, 31), date(2024, 10, 31)
TRAINED = "trained_through = 2021-12-31"


@cache
def drifting():
    drifts = Drift("segment", date(2024, 2, 1), 1.8), Drift("severity", date(2024, 1, 1), 0.7)
    return simulate(Scenario(12_000, 2020, 6, frequency=0.4, tail="short", drifts=drifts), seed=5)


@pytest.fixture(scope="module")
def alerted(tmp_path_factory):
    book = make_book(tmp_path_factory.mktemp("alerted"), book=drifting())
    assert names(run_month(book, ADVISED)) == {("frequency", "fuel=Electric"), ("severity", None)}
    return book


@pytest.fixture
def advised(alerted, tmp_path):
    return open_book(shutil.copytree(alerted.folder, tmp_path / "book"))


def names(summary):
    return {(alert["kind"], alert["segment"]) for alert in summary["alerts"]}


def severity_coverage(book, simulated, first):
    claims = simulated.accidents.filter(pl.col("accident_date") >= first)
    policies = pl.read_parquet(book.folder / "policies.parquet").with_row_index("cover")
    rows = policies.filter(pl.col("start_date") >= first).join(claims.select("cover", "ultimate"), on="cover")
    rows.write_parquet(quotes := book.folder / "quotes.parquet")
    scored = score_file(book, quotes, "severity", 0.9, "two-sided", None, {}).rows
    return scored["ultimate"].is_between(scored["lower"], scored["upper"]).mean()


def entries(book, kind):
    with book.store.read() as records:
        return [entry["data"] for entry in records.entries(kind)]


@pytest.mark.parametrize("habit", HABITS)
def test_a_right_rebase_closes_its_alerts_and_is_not_counted_twice(advised, habit):
    book = rebase(advised, "silent" if habit == "declared" else habit, ACTED, "frequency", 1.8, "Electric")
    book = rebase(book, habit, ACTED, "severity", 0.7)
    summary = run_month(book, AUGUST)
    assert (summary["status"], names(summary), summary["calibration"]["in_force"]) == (
        "completed",
        set(),
        True,
    )
    assert severity_coverage(book, drifting(), ACTED) == pytest.approx(0.9, abs=0.015)
    model = summary["model"]
    assert {each["measure"]: each["kind"] for each in model["changes"]} == {
        "frequency": "segments",
        "severity": "rebase",
    }
    sold, current = model["as_sold"]["levels"]["severity"]
    assert (sold, current) == pytest.approx((-0.3, 0), abs=0.06) and model["as_sold"]["in_force"] < 0
    assert [each["mended_by"] for each in entries(book, "alert_passed")] == [
        "the change to the model on 1 August 2024"
    ] * 2
    assert (
        entries(book, "calibration_made")[-1]["model"]
        == model["label"]
        != entries(book, "alert_opened")[0]["finding"]["model"]
    )
    assert "fuel=Electric" in Path(summary["report"]).with_name("model.html").read_text()

    if habit == "edited":  # the only habit that leaves something for the store to carry on
        later = run_month(book, OCTOBER)
        assert (names(later), later["model"]["changes"][0]["since"]) == (set(), model["changes"][0]["since"])
        assert "the same figures" in cli("audit", "replay", book.path, "--as-of", OCTOBER).lower()
        cli("audit", "verify", book.path)


def test_after_half_a_rebase_the_remainder_is_asked_for(advised):
    advised.path.write_text(f"{advised.path.read_text()}\n[drift]\nconfirmed_through = {ADVISED}\n")
    summary = run_month(rebase(advised, "silent", ACTED, "severity", 0.85), OCTOBER)
    (asked,) = [alert["advice"]["change"] for alert in summary["alerts"] if alert["kind"] == "severity"]
    assert asked == pytest.approx(0.7 / 0.85 - 1, abs=0.04)


def test_a_rebase_that_the_claims_never_called_for_is_asked_back(tmp_path):
    book = rebase(make_book(tmp_path), "silent", date(2024, 3, 1), "frequency", 1.5)
    (alert,) = run_month(book, OCTOBER)["alerts"]
    assert (alert["kind"], alert["advice"]["change"]) == ("frequency", pytest.approx(1 / 1.5 - 1, abs=0.06))


def test_rescoring_every_old_policy_is_a_new_model_too(advised):
    reprice(advised, "severity", 0.7)
    summary = run_month(advised, AUGUST)
    assert ("severity", None) not in names(summary)
    assert [each["origin"] for each in summary["model"]["changes"]] == ["rescored"]
    assert severity_coverage(advised, drifting(), ACTED) == pytest.approx(0.9, abs=0.015)


@pytest.mark.parametrize("habit", ["declared", "edited"])
def test_a_refit_has_intervals_from_its_first_month(tmp_path, habit):
    book = make_book(tmp_path, book=drifting())
    reprice(book, "severity", OLD_CURVES * 1.3)
    run_month(book, date(2023, 6, 30))
    book = refit(book, habit, date(2023, 7, 1), date(2023, 3, 31), {"severity": 1 / OLD_CURVES / 1.3})
    summary = run_month(book, date(2023, 7, 31))
    assert (summary["status"], names(summary), summary["calibration"]["accident_year"]) == (
        "completed",
        set(),
        2022,
    )
    assert [each["kind"] for each in summary["model"]["changes"]] == ["refit"]
    unchanged = simulate(Scenario(12_000, 2020, 6, frequency=0.4, tail="short"), seed=5)
    assert severity_coverage(book, unchanged, date(2023, 7, 1)) == pytest.approx(0.9, abs=0.015)


def test_each_month_sees_only_the_versions_then_in_force(tmp_path):
    plain = run_month(make_book(tmp_path / "plain"), ADVISED)
    policies = small_book().policies.with_columns(
        new=pl.when(pl.col("start_date") >= ACTED).then(pl.col("pred_frequency") * 1.05)
    )
    newer = '\n[model]\nname = "B"\nfrequency = "new"\nseverity = "pred_severity"\n'
    newer += f"trained_through = 2024-06-30\nin_force_from = {ACTED}\n"
    book = make_book(
        tmp_path / "declared",
        edits=[("[model]", "[[earlier_models]]"), (TRAINED, TRAINED + newer)],
        policies=policies,
    )
    assert run_month(book, ADVISED)["result_digest"] == plain["result_digest"]
    summary = run_month(book, AUGUST)
    assert (summary["model"]["name"], summary["reconciliation"][0]["set_aside"]) == ("B", 0)
    assert summary["model"]["changes"][0]["move"] == pytest.approx(0.05, abs=0.003)
    assert summary["calibration"]["in_force"]


def test_a_model_entered_ahead_of_its_day_waits_for_it(tmp_path):
    book = make_book(tmp_path)
    first = run_month(book, date(2024, 6, 30))["model"]["identity"]
    book = rebase(book, "edited", ACTED, "frequency", 1.05)
    book.path.write_text(book.path.read_text() + f"in_force_from = {ACTED}\n")
    assert run_month(open_book(book.path), ADVISED)["model"]["identity"] == first
    model = run_month(open_book(book.path), AUGUST)["model"]
    assert (model["identity"] != first, model["changes"][0]["since"]) == (True, str(ACTED))


def test_with_no_predecessor_intervals_wait_for_unseen_months_and_use_no_others(tmp_path):
    simulated, trained = drifting(), date(2023, 3, 31)
    book = make_book(tmp_path, book=simulated, edits=[(TRAINED, f"trained_through = {trained}")])
    early = run_month(book, date(2023, 4, 30))
    assert (early["status"], early["calibration"]) == ("completed", None)
    assert "500 claims on later accidents" in Path(early["report"]).read_text()
    assert run_month(book, date(2023, 9, 30))["calibration"]["years"] == [2023]
    made = read_result(book.store.objects, entries(book, "run_completed")[-1]["result"]).figures.calibration
    unseen = simulated.accidents["accident_date"].is_between(trained, date(2023, 9, 30), "right").sum()
    assert made.targets["severity"].rows == pytest.approx(unseen, rel=0.12)  # a cover's claims count once
    unchanged = simulate(Scenario(12_000, 2020, 6, frequency=0.4, tail="short"), seed=5)
    assert severity_coverage(book, unchanged, date(2023, 10, 1)) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("leaks", [False, True])
def test_out_of_fold_predictions_give_intervals_at_once_unless_they_leak(tmp_path, leaks):
    simulated = small_book()
    claimed = pl.int_range(pl.len()).is_in(simulated.accidents["cover"].implode())
    folds = {
        name: pl.when(pl.col("start_date") <= ADVISED).then(f"pred_{name}")
        for name in ("frequency", "severity")
    }
    policies = simulated.policies.with_columns(
        f=folds["frequency"] * (1 + 30 * claimed * leaks), s=folds["severity"]
    )
    given = f'trained_through = {ADVISED}\nout_of_fold = {{frequency = "f", severity = "s"}}'
    summary = run_month(make_book(tmp_path, policies=policies, edits=[(TRAINED, given)]), AUGUST)
    assert (summary["status"], bool(summary["calibration"])) == (
        ("blocked", False) if leaks else ("completed", True)
    )


def test_a_table_prices_the_book_and_the_export_names_it(tmp_path):
    (tmp_path / "glm.csv").write_text(
        "feature,level,relativity\nbase,,0.28\ndriver_age,<25,1.9\nfuel,Electric,0.97\n"
    )
    book = make_book(tmp_path, edits=[('"pred_frequency"', '"glm.csv"')])
    label = run_month(book, AUGUST)["model"]["label"]
    pl.DataFrame({"driver_age": [20, 40], "fuel": ["Electric", "Petrol"]}).write_csv(
        quotes := tmp_path / "quotes.csv"
    )
    scored = score_file(book, quotes, "count", 0.9, "two-sided", None, {})
    assert (scored.rows["point"].to_list(), scored.model) == (pytest.approx([0.28 * 1.9 * 0.97, 0.28]), label)
    cli("calibrations", "export", book.path, "--output", exported := tmp_path / "calibration.json")
    assert json.loads(exported.read_text())["model"] == label
    assert "no .cbm file" in cli("train", book.path, "--overwrite", status=2)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[[earlier_models]]\ncost = "a"\ntrained_through = 2019-12-31', "needs `in_force_from`"),
        (
            "in_force_from = 2020-01-01\n[[earlier_models]]\n"
            'cost = "a"\ntrained_through = 2019-12-31\nin_force_from = 2021-01-01',
            "oldest first",
        ),
        ('out_of_fold.frequency = "f"', "a column for each of: frequency, severity"),
    ],
)
def test_a_history_that_makes_no_sense_is_refused(tmp_path, more, message):
    with pytest.raises(ConfigError, match=message):
        make_book(tmp_path, more)


def test_an_edit_to_a_column_that_only_new_policies_have_keeps_the_old_predictions(tmp_path):
    run_month(make_book(tmp_path), ADVISED)
    new = pl.when(pl.col("start_date") >= ACTED).then(pl.col("pred_frequency") * 1.04)
    policies = small_book().policies.with_columns(new=new).drop("pred_frequency")
    book = make_book(
        tmp_path, f"in_force_from = {ACTED}", policies=policies, edits=[('"pred_frequency"', '"new"')]
    )
    summary = run_month(book, AUGUST)
    assert (names(summary), summary["model"]["changes"][0]["move"]) == (set(), pytest.approx(0.04, abs=0.003))
    # With no store to remember them, the old policies have no prediction at all.
    shutil.rmtree(tmp_path / "store")
    assert "earlier_models" in cli("run", book.path, "--as-of", AUGUST, status=2)
