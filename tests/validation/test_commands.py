import numpy as np
import polars as pl

from rigs.books import cli, make_book, small_book
from rigs.shared_data import DATA
from tests.needs import needs_data


def test_splits_shows_folds_and_judges_the_buffer(tmp_path):
    book = make_book(tmp_path, "[checks]\nbuffer_months = 0\n")
    result = cli("splits", book.path, "--as-of", "2023-12-31", "--json")
    assert {fold["gap_days"] for fold in result["folds"]} == {1}
    assert result["recommended_buffer_months"] > 0
    assert "Use " in result["cautions"][0]
    assert "2023-01 to 2023-12" in cli("splits", book.path, "--by", "policy-year")
    assert "One fold takes" in cli("splits", book.path, "--as-of", "2020-06-30", status=2)


def test_backtest_needs_no_fitted_model_and_names_a_leak(tmp_path):
    simulated = small_book()
    claims = np.bincount(simulated.accidents["cover"], minlength=simulated.policies.height)
    edits = [('"pred_frequency"', '"frequency.cbm"'), ('severity = "pred_severity"', "")]
    book = make_book(
        tmp_path,
        "[checks]\nbuffer_months = 0\n",
        policies=simulated.policies.with_columns(mileage=claims),
        edits=edits,
    )
    printed = cli("backtest", book.path, "--as-of", "2022-03-31")
    assert "Walk-forward on frequency" in printed
    assert "cannot be trusted. The outcome is encoded in the feature 'mileage'" in printed


@needs_data
def test_a_year_only_book_is_backtested_by_year(tmp_path):
    policies = pl.read_csv(DATA / "lgpif" / "PropertyFundInsample.csv", infer_schema_length=None)
    policies.rename({"PolicyNum": "policy_id", "Year": "year"}).write_parquet(tmp_path / "policies.parquet")
    (tmp_path / "monitor.toml").write_text(
        'name = "lgpif"\n[policies]\nsource = "policies.parquet"\nfeatures = ["LnCoverage", "lnDeduct"]\n'
        'columns = {claim_count = "Freq"}\n[model]\nfrequency = "frequency.cbm"\ntrained_through = 2008-12-31\n'
    )
    folds = cli("backtest", tmp_path / "monitor.toml", "--json")["targets"]["frequency"]["folds"]
    assert [fold["test_claims"] for fold in folds] == policies.group_by("Year").agg(pl.sum("Freq")).sort(
        "Year"
    )["Freq"][1:].to_list()
    assert all(fold["walk_forward"]["gini"] > 0.5 for fold in folds)
