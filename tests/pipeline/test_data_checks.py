import json
from datetime import date

import polars as pl
import pytest

from insurance_monitor.audit.in_force import in_force
from insurance_monitor.errors import ConfigError
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.checking import check_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.simulation import Drift, Scenario, simulate
from tests.books import YEAR_END, cli, make_book, small_book

POLICIES, CLAIMS = small_book().policies, small_book().claims
DECEMBER = date(2023, 12, 1)
EVERY_OTHER = pl.int_range(pl.len()) % 2 == 0
FAULTS = {
    "recent_accidents": {"claims": CLAIMS.head(CLAIMS.height // 3)},
    "claims_volume": {"claims": CLAIMS.filter((pl.col("valuation_date") < DECEMBER) | EVERY_OTHER)},
    "claims_recency": {"claims": CLAIMS.filter(pl.col("valuation_date") < date(2023, 3, 1))},
    "claims_start": {"claims": CLAIMS.filter(pl.col("accident_date") > date(2021, 12, 31))},
    "policies_volume": {"policies": POLICIES.filter((pl.col("start_date") < DECEMBER) | EVERY_OTHER)},
    "claims_set_aside": {"policies": POLICIES.filter(EVERY_OTHER)},
    "incurred_scale": {
        "claims": CLAIMS.with_columns(
            pl.col("incurred") * pl.when(pl.col("valuation_date") >= DECEMBER).then(100).otherwise(1)
        )
    },
}


def statuses(book, as_of=YEAR_END):
    return {finding.check: finding.status for finding in check_book(book, as_of).findings}


@pytest.mark.parametrize("check", FAULTS)
def test_a_faulty_extract_fails_its_check(tmp_path, check):
    assert statuses(make_book(tmp_path, **FAULTS[check]))[check] == "fail"
    assert not (tmp_path / "store").exists()


def test_an_empty_claims_extract_is_not_a_book_without_claims(tmp_path):
    assert statuses(make_book(tmp_path, claims=CLAIMS.head(0)))["claims_start"] == "fail"


def test_slower_reporting_is_not_taken_for_a_part_load(tmp_path):
    slower = simulate(
        Scenario(100_000, 2020, 4, tail="short", season=0, drifts=(Drift("reporting", date(2023, 6, 1), 4),))
    )
    claims = slower.claims.select("policy_id", "claim_id", "accident_date", "report_date").unique()
    book = make_book(tmp_path, book=slower, claims=claims, edits=[('severity = "pred_severity"', "")])
    assert {statuses(book, month_end(date(2023, 6, 1), later))["claims_volume"] for later in range(4)} == {
        "pass"
    }


def test_a_sound_book_passes_every_month_and_in_run_off(tmp_path):
    book = make_book(tmp_path)
    for as_of in (
        date(2020, 3, 31),
        date(2021, 2, 28),
        date(2023, 5, 5),
        date(2024, 8, 31),
        date(2025, 6, 30),
        date(2026, 12, 31),
    ):
        assert [
            f.check for f in check_book(book, as_of).findings if f.blocks and f.kind == "data_quality"
        ] == []


def test_a_half_loaded_month_blocks_keeps_the_calibration_and_clears_when_mended(monitored):
    february = date(2024, 2, 29)
    CLAIMS.filter((pl.col("valuation_date") < date(2024, 2, 1)) | EVERY_OTHER).write_parquet(
        monitored.folder / "claims.parquet"
    )
    blocked = run_month(monitored, february)
    assert (blocked["status"], [alert["kind"] for alert in blocked["alerts"]]) == (
        "blocked",
        ["data_quality"],
    )
    with monitored.store.read() as records:
        assert in_force(records)["as_of"] == "2024-01-31"
    CLAIMS.write_parquet(monitored.folder / "claims.parquet")
    assert run_month(monitored, february)["alerts"] == []


def test_claims_that_vanish_from_a_reported_period_block_until_accepted(monitored):
    CLAIMS.filter(~pl.col("claim_id").str.ends_with("7")).write_parquet(monitored.folder / "claims.parquet")
    assert "have vanished" in run_month(monitored, date(2024, 2, 29))["alerts"][0]["message"]
    monitored.path.write_text(
        monitored.path.read_text() + '[checks.accepted_months]\n2024-02 = "Glass claims moved out"\n'
    )
    summary = run_month(open_book(monitored.path), date(2024, 2, 29))
    assert summary["status"] == "completed"
    assert any("Accepted: Glass claims moved out" in warning for warning in summary["warnings"])


def test_a_feature_that_goes_missing_is_named_and_does_not_block(tmp_path):
    book = make_book(
        tmp_path, policies=POLICIES.with_columns(pl.when(pl.col("start_date") < DECEMBER).then("mileage"))
    )
    (warning,) = [
        f for f in check_book(book, YEAR_END).findings if f.status != "pass" and f.kind == "data_quality"
    ]
    assert (warning.status, warning.message.split(": ")[-1]) == ("warn", "mileage.")


def test_users_expectations_come_from_the_book_and_from_a_saved_suite(tmp_path):
    import great_expectations as gx

    suite = gx.ExpectationSuite(
        "ours",
        [
            gx.expectations.ExpectColumnValuesToBeBetween(
                column="incurred", max_value=5000, severity="warning"
            )
        ],
    )
    (tmp_path / "suite.json").write_text(json.dumps(suite.to_json_dict()))
    inline = '[[policies.expectations]]\ntype = "expect_column_values_to_be_in_set"\n'
    inline += 'column = "fuel"\nvalue_set = ["Petrol"]\n'
    found = statuses(
        make_book(tmp_path, inline, edits=[('"claims.parquet"', '"claims.parquet"\nsuite = "suite.json"')])
    )
    assert (found["policies_expectation_1"], found["claims_expectation_1"]) == ("fail", "warn")
    with pytest.raises(ConfigError, match="Did you mean 'expect_column_values_to_be_in_set'"):
        statuses(make_book(tmp_path, inline.replace("in_set", "in_st")))


def test_init_guesses_the_columns_and_leaves_outcomes_out(tmp_path):
    counts = CLAIMS.group_by("policy_id").agg(Touches=pl.len())
    policies = POLICIES.join(counts, "policy_id", "left").with_columns(pl.col("Touches").fill_null(0))
    policies.rename(
        {"policy_id": "Policy No", "start_date": "Inception Date", "end_date": "Expiry"}
    ).write_csv(tmp_path / "p.csv")
    CLAIMS.rename(
        {"policy_id": "PolicyNumber", "accident_date": "Loss Date", "claim_id": "Claim Ref"}
    ).write_csv(tmp_path / "c.csv")
    cli("init", tmp_path / "p.csv", tmp_path / "c.csv", "--output", tmp_path / "monitor.toml")
    assert open_book(tmp_path).settings.policies.features == [
        "driver_age",
        "vehicle_age",
        "ncd_years",
        "mileage",
        "region",
        "fuel",
    ]
    assert "Nothing here would block" in cli("check", tmp_path / "monitor.toml")
    assert "already exists" in cli(
        "init", tmp_path / "p.csv", tmp_path / "c.csv", "--output", tmp_path / "monitor.toml", status=2
    )


def test_check_lists_rows_set_aside_by_file_row_and_reason(tmp_path):
    book = make_book(tmp_path, policies=pl.concat([POLICIES.head(1), POLICIES]))
    cli("check", book.path, "--set-aside", tmp_path / "aside.csv")
    assert pl.read_csv(tmp_path / "aside.csv").rows() == [("policies.parquet", 2, "duplicate row")]
