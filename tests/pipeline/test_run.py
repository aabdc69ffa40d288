from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from insurance_monitor.errors import InputError
from insurance_monitor.governance import in_force as history
from insurance_monitor.governance.calibrations import decide_calibration, roll_back
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import backfill, run_month
from insurance_monitor.pipeline.replay import replay
from insurance_monitor.results.reading import read_result
from insurance_monitor.simulation import Scenario, simulate
from insurance_monitor.workflows.evidence import read_log
from insurance_monitor.workflows.training import train_book
from rigs.books import YEAR_END, cli, make_book, small_book
from rigs.shared_data import DATA
from tests.needs import needs_data

JANUARY = date(2024, 1, 31)


def in_force(book, on=None):
    with book.store.read() as records:
        return (history.in_force(records, on) or {}).get("as_of")


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    return run_month(make_book(tmp_path_factory.mktemp("first")), YEAR_END)


def test_a_first_run_develops_calibrates_and_judges_out_of_time(first_run):
    assert (first_run["status"], first_run["alerts"], first_run["calibration"]["accident_year"]) == (
        "completed",
        [],
        2023,
    )
    truth = small_book().true_targets([2023]).costs().sum()
    assert first_run["development"][-1]["ultimate"] == pytest.approx(truth, rel=0.08)
    assert first_run["coverage"]["severity"]["accident_year"] == 2023
    assert first_run["coverage"]["severity"]["overall"] == pytest.approx(0.9, abs=0.04)


def test_the_command_gives_the_same_digest_on_either_database(tmp_path, store_settings, first_run):
    book = make_book(tmp_path, store_settings)
    assert cli("run", book.path, "--as-of", YEAR_END, "--json")["result_digest"] == first_run["result_digest"]
    assert "Consistent" in cli("audit", "verify", book.path)
    assert "hunter2" not in str(read_log(book.store))
    assert not [file for file in book.store.folder.rglob("*.*") if b"hunter2" in file.read_bytes()]


@settings(max_examples=5)
@given(st.sampled_from(["delete", "corrupt"]), st.integers(0, 1000), st.booleans())
def test_the_future_row_order_and_file_format_change_nothing(tmp_path_factory, first_run, fate, seed, as_csv):
    policies, claims = small_book().policies, small_book().claims
    later_policy, later_claim = pl.col("start_date") > YEAR_END, pl.col("valuation_date") > YEAR_END
    if fate == "delete":
        policies, claims = policies.filter(~later_policy), claims.filter(~later_claim)
    else:
        policies = policies.with_columns(
            pred_frequency=pl.when(later_policy).then(-1).otherwise("pred_frequency"),
            region=pl.when(later_policy).then(pl.lit("Atlantis")).otherwise(pl.col("region").cast(pl.String)),
            end_date=pl.when(pl.col("end_date") > YEAR_END).then(date(2031, 1, 1)).otherwise("end_date"),
        )
        claims = claims.with_columns(
            incurred=pl.when(later_claim).then(1e9).otherwise("incurred"),
            policy_id=pl.when(~later_claim).then("policy_id"),
        )
    tables = {
        name: rows.sample(fraction=1, shuffle=True, seed=seed)
        for name, rows in (("policies", policies), ("claims", claims))
    }
    book = make_book(tmp_path_factory.mktemp("variant"), **tables, edits=[(".parquet", ".csv")] * as_csv)
    for name, rows in tables.items():
        rows.write_csv(book.folder / f"{name}.csv")
    assert run_month(book, YEAR_END)["result_digest"] == first_run["result_digest"]


def test_later_runs_judge_the_intervals_that_were_issued(monitored, summaries):
    assert [each["calibration"]["accident_year"] for each in summaries] == [2022, 2023, 2023]
    with monitored.store.read() as records:
        figures = read_result(monitored.store.objects, records.runs()[-1]["result"]).figures
    newest = figures.judged[0]
    assert (newest.accident_year, newest.issued_on) == (2024, YEAR_END)
    assert figures.development.look_back.since == YEAR_END
    assert len(figures.comparisons) == 2


def test_a_rerun_on_the_same_inputs_adds_nothing(monitored, summaries):
    before = read_log(monitored.store)
    assert run_month(monitored, YEAR_END)["run_id"] == summaries[1]["run_id"]
    assert read_log(monitored.store) == before


def test_restated_data_makes_a_new_version_and_leaves_today_alone(monitored, summaries):
    claims = small_book().claims
    claims.with_columns(
        pl.col("incurred") * pl.when(pl.col("accident_date").dt.year() == 2022).then(1.1).otherwise(1)
    ).write_parquet(monitored.folder / "claims.parquet")
    second = run_month(monitored, YEAR_END)
    assert (second["version"], second["calibration"]["state"]) == (2, "unused")
    change = next(change for change in second["restated"] if change["name"] == "ultimate.2022")
    assert change["after"] / change["before"] == pytest.approx(1.1, abs=0.005)
    assert any("Incurred at that date moved by +" in warning for warning in second["warnings"])
    assert in_force(monitored) == "2024-01-31"
    assert replay(monitored.store, YEAR_END, version=1).result_digest == summaries[1]["result_digest"]


def test_calibrations_apply_from_their_date_and_can_be_rolled_back(monitored):
    assert [in_force(monitored, day) for day in (date(2023, 1, 1), date(2024, 1, 15), None)] == [
        None,
        "2023-12-31",
        "2024-01-31",
    ]
    roll_back(monitored.store, "too wide")
    assert (in_force(monitored), in_force(monitored, date(2024, 2, 15))) == ("2023-12-31", "2024-01-31")
    assert read_log(monitored.store, "rolled_back")[0]["text"] == "Rolled back calibration 3: too wide"


def test_a_calibration_that_needs_approval_waits_for_it(monitored):
    monitored.path.write_text('approval = "required"\n' + monitored.path.read_text())
    book = open_book(monitored.path)
    assert run_month(book, date(2024, 2, 29))["calibration"]["state"] == "pending"
    assert in_force(book) == "2024-01-31"
    assert "mean width" in cli("calibrations", "list", book.path)
    decide_calibration(book.store, 4, True, "reviewed", actor="validator")
    assert in_force(book) == "2024-02-29"
    assert read_log(book.store, "approved")[0]["actor"] == "validator"
    assert 'approval from "automatic" to "required"' in read_log(book.store, "configuration")[-1]["text"]
    with pytest.raises(InputError, match="only a pending one"):
        decide_calibration(book.store, 4, False, "second thoughts")


def test_a_model_that_saw_every_month_is_monitored_without_intervals(tmp_path):
    book = make_book(tmp_path, edits=[("2021-12-31", "2023-12-31")])
    summary = cli("run", book.path, "--as-of", YEAR_END, "--json")
    assert (summary["status"], summary["calibration"], summary["alerts"]) == ("completed", None, [])


def test_predictions_rescored_with_hindsight_block_and_a_rebase_does_not(monitored):
    policies, claimed = (
        small_book().policies,
        pl.col("policy_id").is_in(small_book().claims["policy_id"].implode()),
    )
    for factor, status in ((pl.when(claimed).then(1.1).otherwise(1), "blocked"), (1.1, "completed")):
        policies.with_columns(pl.col("pred_frequency") * factor).write_parquet(
            monitored.folder / "policies.parquet"
        )
        summary = run_month(monitored, date(2024, 2, 29))
        assert (summary["status"], "leakage" in [alert["kind"] for alert in summary["alerts"]]) == (
            status,
            status == "blocked",
        )


def test_a_current_state_table_builds_its_history_from_the_snapshots(tmp_path):
    for as_of in (date(2023, 11, 30), YEAR_END):
        state = (
            small_book()
            .claims.filter(pl.col("valuation_date") <= as_of)
            .unique("claim_id", keep="last")
            .drop("valuation_date")
        )
        book = make_book(tmp_path, "[development]\npattern = [0.93, 1]\n", claims=state)
        summary = run_month(book, as_of)
    assert summary["development"][-1]["ultimate"] == pytest.approx(
        summary["development"][-1]["reported"] / 0.93, rel=0.02
    )
    with book.store.read() as records:
        snapshot = book.store.objects.get_json(records.runs()[-1]["inputs"])["snapshot"]
    assert (snapshot["history_start"], list(snapshot["tables"]["positions"])) == (
        "2023-11-30",
        ["2023-11-01", "2023-12-01"],
    )
    with pytest.raises(InputError, match="cannot say what was known"):
        list(backfill(book, date(2023, 1, 1), YEAR_END))


def valued_every(period):
    end = pl.col("valuation_date").dt.truncate(period).dt.offset_by(period) - pl.duration(days=1)
    return small_book().claims.with_columns(end).unique(["claim_id", "valuation_date"], keep="last")


ODD_BOOKS = {
    "valued at year ends": {"claims": valued_every("1y")},
    "valued at month ends, without report dates": {"claims": valued_every("1mo").drop("report_date")},
    "frequency only": {
        "edits": [('severity = "pred_severity"', "")],
        "claims": small_book().claims.drop("incurred", "paid"),
    },
    "one cost model": {
        "edits": [('frequency = "pred_frequency"\nseverity = "pred_severity"', 'cost = "price"')],
        "policies": small_book().policies.with_columns(
            price=pl.col("pred_frequency") * pl.col("pred_severity")
        ),
    },
    "no status, payments or report dates": {
        "claims": small_book().claims.drop("status", "paid", "report_date")
    },
    "one price and a null feature": {
        "edits": [("features =", 'features = ["mileage"]  #')],
        "policies": small_book().policies.with_columns(pred_frequency=0.3, pred_severity=3500, mileage=None),
    },
    "accident years beside exact report dates": {
        "claims": small_book().claims.with_columns(pl.col("accident_date").dt.year())
    },
    "features named like our own columns": {
        "policies": small_book().policies.rename({"fuel": "cost", "region": "cover", "mileage": "exposure"}),
        "edits": [('"fuel"', '"cost"'), ('"region"', '"cover"'), ('"mileage"', '"exposure"')],
    },
    "no features": {"edits": [("features =", "# features =")]},
    "tiny": {"book": simulate(Scenario(policies_per_year=30, first_year=2020, years=4, frequency=0.3), 2)},
    "in its first year": {
        "book": simulate(Scenario(policies_per_year=2000, first_year=2023, years=1)),
        "edits": [("2024-12", "2022-12")],
    },
}


@pytest.mark.parametrize("oddity", ODD_BOOKS)
def test_odd_but_valid_books_complete_without_an_alert(tmp_path, oddity):
    book = make_book(tmp_path, **ODD_BOOKS[oddity])
    for as_of in (date(2023, 12, 5), YEAR_END):
        summary = run_month(book, as_of)
        assert (summary["status"], summary["alerts"]) == ("completed", [])


def test_train_fits_once_and_the_run_replays_without_its_files(tmp_path):
    book = make_book(tmp_path, edits=[('"pred_frequency"', '"f.cbm"'), ('"pred_severity"', '"s.cbm"')])
    assert "train" in cli("run", book.path, "--as-of", YEAR_END, status=2)
    train_book(book)
    assert "--overwrite" in cli("train", book.path, status=2)
    summary = run_month(book, YEAR_END)
    assert summary["status"] == "completed"
    for file in ("f.cbm", "s.cbm", "policies.parquet", "claims.parquet", "monitor.toml"):
        (tmp_path / file).unlink()
    assert (
        cli("audit", "replay", book.path, "--as-of", YEAR_END, "--json")["result_digest"]
        == summary["result_digest"]
    )


@needs_data
@pytest.mark.parametrize(("example", "year", "claims_set_aside"), [("lgpif", 2010, 1), ("pg16", 2013, 0)])
def test_the_examples_run_on_the_published_data(tmp_path, request, example, year, claims_set_aside):
    text = (request.config.rootpath / "examples" / example / "monitor.toml").read_text()
    (tmp_path / "monitor.toml").write_text(text.replace("../../../shared/data", str(DATA)))
    train_book(book := open_book(tmp_path))
    summary = run_month(book, date(year, 12, 31))
    assert (summary["status"], summary["calibration"]["accident_year"]) == ("completed", year)
    assert [table["set_aside"] for table in summary["reconciliation"]] == [0, claims_set_aside]
    assert summary["coverage"]["severity"]["overall"] == pytest.approx(0.9, abs=0.04)
