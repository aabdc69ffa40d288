import tomllib

import polars as pl
import pytest

from insurance_monitor.errors import InputError
from insurance_monitor.intake.draft import write_draft
from rigs.books import cli, small_book

POLICIES, CLAIMS = small_book().policies, small_book().claims


def drafted(folder, policies=POLICIES, claims=CLAIMS):
    policies.write_csv(folder / "p.csv")
    claims.write_csv(folder / "c.csv")
    write_draft(folder / "p.csv", folder / "c.csv", folder / "monitor.toml")
    return tomllib.loads((folder / "monitor.toml").read_text())


@pytest.mark.parametrize("header", ["OccurDate", "Date of Occurrence", "occurred_at", "OCC_DT", "DateLoss"])
def test_the_accident_date_is_found(header, tmp_path):
    book = drafted(tmp_path, claims=CLAIMS.rename({"accident_date": header}))
    assert book["claims"]["columns"]["accident_date"] == header


def test_premiums_are_no_features(tmp_path):
    premiums = dict.fromkeys(
        ["Premium", "PremTot", "written_prem", "gwp_damage"], pl.col("pred_frequency") * 900
    )
    others = {"premises_age": pl.col("vehicle_age"), "premium_plan": pl.col("fuel")}
    features = drafted(tmp_path, POLICIES.with_columns(**premiums, **others))["policies"]["features"]
    assert set(features) - set(POLICIES.columns) == set(others)


@pytest.mark.parametrize("header", ["ClaimNb", "claim_count"])
def test_counts_need_no_claims_file(header, tmp_path):
    counts = CLAIMS.group_by("policy_id").agg(pl.n_unique("claim_id").alias(header))
    policies = POLICIES.join(counts, "policy_id", "left").with_columns(pl.col(header).fill_null(0))
    policies.write_csv(tmp_path / "p.csv")
    said = cli("init", tmp_path / "p.csv", "--output", tmp_path / "monitor.toml")
    assert 'line = "other"  # GUESS' in said and "-12-31  # GUESS" in said
    book = tomllib.loads((tmp_path / "monitor.toml").read_text())
    assert book["policies"]["columns"] == {"claim_count": header}
    assert "Nothing here would block" in cli("check", tmp_path / "monitor.toml")


def test_policies_alone_must_count_their_claims(tmp_path):
    POLICIES.write_csv(tmp_path / "p.csv")
    with pytest.raises(InputError, match="name a claims file"):
        write_draft(tmp_path / "p.csv", None, tmp_path / "monitor.toml")
