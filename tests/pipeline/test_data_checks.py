import json
from dataclasses import replace
from datetime import date
from pathlib import Path

import polars as pl
import pytest

from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.experience import days_covered
from insurance_monitor.governance.in_force import in_force
from insurance_monitor.periods import month_end
from insurance_monitor.pipeline.books import open_book
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.workflows.checking import check_book
from rigs.books import YEAR_END, cli, make_book, save, small_book
from tests.needs import needs_data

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


def blocking(book, as_of=YEAR_END):
    return {f.check: f.message for f in check_book(book, as_of).findings if f.blocks}


def accept(book, month):
    book.path.write_text(book.path.read_text() + f'[checks.accepted_months]\n{month} = "It is real"\n')
    return open_book(book.path)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


AMOUNTS = pl.col("incurred", "paid")
FEBRUARY = date(2024, 2, 29)


def test_amounts_in_other_units_block_both_check_and_run_until_accepted(monitored):
    assert not blocking(monitored, FEBRUARY)
    CLAIMS.with_columns(AMOUNTS * 100).write_parquet(monitored.folder / "claims.parquet")
    before = files_in(monitored.folder)
    assert "100 times" in blocking(monitored, FEBRUARY)["claims_units"]
    assert files_in(monitored.folder) == before
    summary = run_month(monitored, FEBRUARY)
    assert (summary["status"], "units" in summary["alerts"][0]["message"]) == ("blocked", True)
    assert not blocking(accept(monitored, "2024-02"), FEBRUARY)


@pytest.mark.parametrize(
    ("change", "blocks"),
    [
        ((AMOUNTS / 1000).round(2), True),
        ((AMOUNTS * 1.9).round(), True),
        ((AMOUNTS * 1.05).round(), False),
        (AMOUNTS * pl.when(pl.col("accident_date").dt.year() == 2021).then(100).otherwise(1), True),
        (AMOUNTS.round(), False),
        (AMOUNTS * pl.when(pl.col("claim_id").str.ends_with("7")).then(1.2).otherwise(1), False),
    ],
)
def test_a_change_of_units_is_told_from_corrections(monitored, change, blocks):
    CLAIMS.with_columns(change).write_parquet(monitored.folder / "claims.parquet")
    assert ("claims_units" in blocking(monitored, FEBRUARY)) == blocks


def test_predictions_in_other_units_block(monitored):
    POLICIES.with_columns(pl.col("pred_severity") * 100).write_parquet(monitored.folder / "policies.parquet")
    assert "100 times" in blocking(monitored, FEBRUARY)["predictions_units"]


@pytest.mark.parametrize(("setting", "dropped"), [('shape = "current"', []), ("final = true", ["claim_id"])])
def test_other_units_are_seen_in_claims_with_no_history_or_no_id(tmp_path, setting, dropped):
    def standing(day):
        return CLAIMS.filter(pl.col("valuation_date") <= day).unique("claim_id", keep="last").drop(dropped)

    edits = [('"claims.parquet"', f'"claims.parquet"\n{setting}')]
    book = make_book(tmp_path, "[development]\npattern = [0.8, 1]\n", claims=standing(YEAR_END), edits=edits)
    assert run_month(book, YEAR_END)["status"] == "completed"
    for factor in (1, 100):
        standing(FEBRUARY).with_columns(AMOUNTS * factor).write_parquet(tmp_path / "claims.parquet")
        assert ("claims_units" in blocking(book, FEBRUARY)) == (factor > 1)


OLD_CLAIM = CLAIMS.with_row_index().filter(pl.len().over("claim_id") > 2, claim_id=pl.col("claim_id").first())


def with_slip(amount, at=-1):
    row = OLD_CLAIM["index"][at]
    slipped = pl.when(pl.int_range(pl.len()) == row).then(float(amount)).otherwise("incurred")
    return CLAIMS.with_columns(incurred=slipped), row + 1


@pytest.mark.parametrize("amount", [-1e7, 99_999_999, 1e300, -1e308])
def test_an_absurd_claim_is_named_and_blocks_only_while_it_stands(tmp_path, amount):
    claims, row = with_slip(amount)
    book = make_book(tmp_path, claims=claims)
    message = blocking(book)["claim_size"]
    assert f"claims.parquet, row {row} " in message
    assert not any(OLD_CLAIM[key][0] in message for key in ("claim_id", "policy_id"))
    with pytest.raises(InputError, match=f"row {row} "):
        book.experience(YEAR_END)
    assert not blocking(make_book(tmp_path, claims=with_slip(amount, at=0)[0]))


@pytest.mark.parametrize("amount", [-1e7, 1e300])
def test_an_accepted_claim_stays_accepted_but_the_next_slip_blocks(monitored, amount):
    with_slip(amount)[0].write_parquet(monitored.folder / "claims.parquet")
    assert run_month(monitored, FEBRUARY)["status"] == "blocked"
    book = accept(monitored, "2024-02")
    assert run_month(book, FEBRUARY)["status"] == "completed"
    assert not blocking(book, date(2024, 3, 31))
    with_slip(-1e9)[0].write_parquet(book.folder / "claims.parquet")
    assert "claim_size" in blocking(book, date(2024, 3, 31))


@needs_data
@pytest.mark.parametrize(("name", "years"), [("lgpif", range(2006, 2011)), ("pg16", range(2011, 2014))])
def test_real_large_claims_and_recoveries_are_no_outliers(name, years):
    book = replace(open_book(Path(__file__).parents[2] / "examples" / name), unfitted=True)
    assert all(book.pull(date(year, 12, 31)).outliers.is_empty() for year in years)


@pytest.mark.parametrize("suffix", ["parquet", "csv", "xlsx"])
def test_own_expectations_see_values_as_written(tmp_path, suffix):
    rules = [
        ("values_to_be_in_set", "engine", "value_set = [1.0, 1.4, 1.6]"),
        ("values_to_be_between", "engine", "max_value = 1.6"),
        ("values_to_be_of_type", "driver_age", 'type_ = "int64"'),
        ("values_to_be_in_set", "zone", 'value_set = ["NA", "EU"]'),
        ("values_to_not_be_null", "zone", ""),
        ("values_to_be_between", "start_date", "min_value = 2023-12-01"),
        ("max_to_be_between", "start_date", 'max_value = "2023-12-31"'),
        ("values_to_not_be_in_set", "start_date", "value_set = [2023-11-30]"),
        ("values_to_be_between", "engine", "max_value = 1.5"),
        ("values_to_be_between", "start_date", "min_value = 2023-12-15"),
        ("values_to_not_be_in_set", "start_date", "value_set = [2023-12-15]"),
    ]
    more = "".join(
        f'[[policies.expectations]]\ntype = "expect_column_{kind}"\ncolumn = "{column}"\n{setting}\n'
        for kind, column, setting in rules
    )
    policies = POLICIES.filter(pl.col("start_date").dt.year() == 2023).with_columns(
        driver_age=pl.col("driver_age").cast(pl.Int64),
        engine=pl.lit(pl.Series([1.0, 1.4, 1.6])).gather(pl.int_range(pl.len()) % 3),
        zone=pl.when(EVERY_OTHER).then(pl.lit("NA")).otherwise(pl.lit("EU")),
    )
    edits = [("policies.parquet", f"policies.{suffix}"), ('"fuel"', '"fuel", "engine", "zone"')]
    book = make_book(tmp_path, more, edits=edits)
    save(policies, tmp_path / f"policies.{suffix}")
    found = statuses(book)
    assert [found[f"policies_expectation_{n + 1}"] for n in range(len(rules))] == ["pass"] * 8 + ["fail"] * 3


def by_year(folder, *, as_dates=False, keep=True, more=""):
    """Each cover becomes a row for every year that it touches, with that year's part of its exposure."""
    rows = pl.concat(
        POLICIES.with_columns(
            year=year, exposure=days_covered(date(year, 1, 1), date(year, 12, 31)) / days_covered()
        )
        for year in range(2020, 2024)
    ).filter(pl.col("exposure") > 0, keep)
    rows = rows.with_columns(priced=pl.max_horizontal("start_date", pl.date("year", 1, 1)))
    rows = rows.with_columns(start_date=pl.date("year", 1, 1), end_date=pl.date("year", 12, 31))
    claims = CLAIMS.filter(pl.col("valuation_date") <= date(2023, 12, 30))
    return make_book(
        folder, more, policies=rows if as_dates else rows.drop("start_date", "end_date"), claims=claims
    )


@pytest.mark.parametrize("as_dates", [False, True])
def test_check_reaches_the_end_of_the_last_year_of_policies(tmp_path, as_dates):
    checked = check_book(by_year(tmp_path, as_dates=as_dates))
    assert (checked.as_of, [f.check for f in checked.findings if f.blocks]) == (YEAR_END, [])


def test_policies_by_year_are_monitored_monthly_where_claims_have_dates(tmp_path):
    book = by_year(tmp_path, more='[policies.columns]\npriced_at = "priced"\n')
    whole, half = (
        book.experience(day).covers.filter(pl.col("start_date").dt.year() == 2023)
        for day in (YEAR_END, date(2023, 6, 30))
    )
    assert half["exposure"].sum() == pytest.approx(whole["exposure"].sum() * 181 / 365)
    summary = run_month(book, date(2023, 6, 30))
    assert (summary["status"], summary["alerts"]) == ("completed", [])
    assert summary["development"][-1]["accident_year"] == 2023


def test_half_a_year_of_policies_blocks_in_any_month_until_accepted_once(tmp_path):
    book = by_year(tmp_path, keep=(pl.col("year") < 2023) | EVERY_OTHER)
    assert "policies_volume" in blocking(book, date(2023, 6, 30))
    assert "policies_volume" not in blocking(accept(book, "2023-01"), date(2023, 6, 30))
