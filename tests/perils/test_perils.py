"""A book of several perils: its settings, its shared policies, and one run from the data to the trail."""

import io
import json
import shutil
import zipfile
from datetime import date
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from insurance_monitor.cli.score import forecast
from insurance_monitor.config.book import book_from
from insurance_monitor.dashboard.pages import all_books, one_book
from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.governance.calibrations import decide_calibration
from insurance_monitor.governance.in_force import calibration_history
from insurance_monitor.governance.recovery import withdraw_run
from insurance_monitor.intake.draft import write_draft
from insurance_monitor.intake.snapshot import Snapshot
from insurance_monitor.pipeline import scheduled
from insurance_monitor.pipeline.books import one_peril, open_book, pull_together
from insurance_monitor.pipeline.monthly import run_month
from insurance_monitor.pipeline.replay import replay
from insurance_monitor.pipeline.start import start_run
from insurance_monitor.pipeline.steps import STEPS
from insurance_monitor.simulation import Drift, Scenario
from insurance_monitor.store import schema
from insurance_monitor.store.frames import Frames
from insurance_monitor.workflows.approval import requests_with
from insurance_monitor.workflows.checking import check_perils
from insurance_monitor.workflows.demo_perils import Peril, write_perils
from insurance_monitor.workflows.evidence import export_pack, verify_trail
from insurance_monitor.workflows.scoring import score_file
from rigs.books import YEAR_END, make_book
from rigs.listeners import web_server
from tests.report.links import dead_links, members_of

THEFT = "<i>../theft"  # a name is text wherever it goes
PERILS = {
    "damage": Peril(drifts=(Drift("frequency", date(2023, 1, 1), 1.4),)),
    "theft": Peril(frequency=0.6, take_up=0.6, discount=(date(2023, 8, 1), 0.12)),
}
JANUARY = date(2024, 1, 31)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def change(path, table, how):
    file = path.with_name(f"{table}.parquet")
    how(pl.read_parquet(file)).write_parquet(file)


@pytest.fixture(scope="module")
def _run_once(tmp_path_factory):
    path = write_perils(Scenario(3_000, 2020, 5, 0.3), PERILS, tmp_path_factory.mktemp("perils"))
    edit(path, "[perils.theft]", f'[perils."{THEFT}"]\napproval = "required"')
    glass = {"claim_id": "glass-" + pl.col("claim_id"), "peril": pl.lit("glass")}
    change(path, "claims", lambda rows: pl.concat([rows, rows.head(60).with_columns(**glass)]))
    run_id = scheduled.begin(path, YEAR_END, "airflow")  # a step at a time, as Airflow takes it
    for step in STEPS:
        scheduled.advance(path, run_id, step, "airflow")
    return path, scheduled.finish(path, run_id, "airflow", notify=False)


@pytest.fixture
def summary(_run_once):
    return _run_once[1]


@pytest.fixture
def path(_run_once, tmp_path):
    return shutil.copytree(_run_once[0].parent, tmp_path / "book") / "monitor.toml"


def document(**perils):
    shared = {"policies": {"source": "p.csv"}, "claims": {"source": "c.csv"}}
    model = {"cost": "cost", "trained_through": date(2020, 12, 31)}
    own = {name: {"claims": {"filter": {"peril": name}}} | more for name, more in perils.items()}
    return {"name": "motor", **shared, "model": model, "drift": {"false_alarm_rate": 0.06}, "perils": own}


def test_a_peril_is_laid_over_the_file_and_gets_its_share_of_false_alarms():
    perils = book_from(
        document(a={"line": "motor_bi", "model": {"cost": "own"}}, b={}, c={}), "m.toml"
    ).perils
    assert (perils["a"].line, perils["a"].model.cost, perils["a"].claims.source) == (
        "motor_bi",
        "own",
        "c.csv",
    )
    assert (perils["b"].line, perils["b"].model.cost) == ("other", "cost")
    assert sum(each.drift.false_alarm_rate for each in perils.values()) == pytest.approx(0.06)
    assert {each.policies.premium_share for each in perils.values()} == {0}  # or each would take all of it


@pytest.mark.parametrize(
    ("own", "said"),
    [
        ({"claims": {"filter": {"peril": ["A", "b"]}}}, "can hold the same claims"),
        ({"policies": {"columns": {"premium": "Premium"}}}, "premium_share"),
        ({"target_loss_ratio": 0.6}, "no premium of its own"),
        ({"store": {"folder": "elsewhere"}}, "belongs to the whole book"),
        ({"drift": {"false_alarm_rate": 0.5}}, "belongs to the whole book"),
        ({"lien": "other"}, "for the peril 'b'.*Did you mean 'line'"),
    ],
)
def test_settings_that_would_spoil_the_total_are_refused(own, said):
    with pytest.raises(ConfigError, match=said):
        book_from(document(a={}, b=own), "m.toml")


def test_a_peril_reads_as_a_book_of_its_covers_alone_and_policies_are_stored_once(path, tmp_path):
    book = open_book(path)
    pulls = pull_together(book.perils, YEAR_END).pulls
    names = {
        "theft_premium": "premium",
        "theft_frequency": "pred_frequency",
        "theft_severity": "pred_severity",
    }
    policies = pl.read_parquet(path.with_name("policies.parquet")).drop_nulls("theft_premium").rename(names)
    claims = pl.read_parquet(path.with_name("claims.parquet")).filter(peril="theft")
    alone = make_book(tmp_path / "alone", policies=policies, claims=claims).pull(YEAR_END).snapshot
    manifests = [pull.snapshot.save(Frames(book.store.objects)) for pull in pulls.values()]
    assert manifests[0]["tables"]["policies"] == manifests[1]["tables"]["policies"]
    for snapshot in (pulls[THEFT].snapshot, Snapshot.load(book.store.objects, manifests[1])):
        for table in ("policies", "claims", "positions"):
            assert_frame_equal(getattr(snapshot, table), getattr(alone, table), check_column_order=False)


def test_no_premium_or_no_prediction_is_no_cover_and_its_claim_is_set_aside(path):
    claims = pl.read_parquet(path.with_name("claims.parquet")).filter(peril="damage")
    ids = claims["policy_id"].unique(maintain_order=True).head(3).to_list()

    def spoilt(column, policy, value):
        return pl.when(policy_id=policy).then(value).otherwise(column).alias(column)

    for cell in (
        ("damage_premium", ids[0], 0),
        ("damage_severity", ids[1], None),
        ("damage_premium", ids[2], -1),
    ):
        change(path, "policies", lambda rows, cell=cell: rows.with_columns(spoilt(*cell)))
    policies, found = open_book(path).perils["damage"].pull(YEAR_END).reconciliations
    assert (policies.uncovered, policies.set_aside.height) == (2, 1)
    assert "1 policies have a premium for this peril and no prediction" in policies.notes[0]
    assert (found.reasons()[0]["reason"], found.reasons()[0]["rows"]) == (
        "the policy has no such cover",
        claims.filter(pl.col("policy_id").is_in(ids[:2])).height,
    )


def test_the_total_is_the_sum_of_the_perils_and_each_alert_names_its_own(summary, path):
    perils = summary["perils"]
    assert (summary["status"], list(perils), summary["missing_from_total"]) == (
        "completed",
        ["damage", THEFT],
        [],
    )
    for n, year in enumerate(summary["development"]):
        for key in ("reported", "ultimate", "premium"):
            assert year[key] == pytest.approx(sum(own["development"][n][key] for own in perils.values()))
        assert year["loss_ratio"] == pytest.approx(year["ultimate"] / year["premium"])
    assert {(each["peril"], each["kind"]) for each in summary["alerts"]} == {
        ("damage", "frequency"),
        (THEFT, "premium"),
    }
    damage, theft = summary["indication"]["shares"]
    assert damage["weight"] == pytest.approx(1 / (1 + 0.6 * 0.6), abs=0.02)
    assert summary["indication"]["change"] == pytest.approx(damage["part"] + theft["part"])
    for share, own in zip((damage, theft), perils.values(), strict=True):
        assert share["part"] == pytest.approx(share["weight"] * own["indication"]["change"])
    glass = (
        pl.read_parquet(path.with_name("claims.parquet")).filter(peril="glass").group_by("claim_id").last()
    )
    assert summary["unassigned_claims"] == [
        {"claims": glass.height, "incurred": pytest.approx(glass["incurred"].sum()), "values": ["glass"]}
    ]


def test_one_report_and_one_trail(summary, path):
    book, report = open_book(path), Path(summary["report"])
    assert {Path(own["report"]).parent for own in summary["perils"].values()} == {report.parent}
    pack = export_pack(book.store)
    pages = [report.read_text(), one_book(book.store), all_books({"motor": path})]
    for page in (*pages, zipfile.ZipFile(io.BytesIO(pack)).read("index.html").decode()):
        assert "&lt;i&gt;../theft" in page and THEFT not in page
    assert "belong to no peril" in pages[0] and "The ranges of these totals add up" in pages[0]
    assert dead_links(members_of(pack)) == []
    path.with_name("pack.zip").write_bytes(pack)
    assert {verify_trail(each).status for each in (path, path.with_name("pack.zip"))} == {"consistent"}
    assert replay(book.store, YEAR_END).matches
    assert run_month(book, YEAR_END)["run_id"] == summary["run_id"]


def test_the_forecast_is_the_reports_and_names_a_peril_that_it_is_only_for(summary, path, capsys):
    forecast(path, as_json=True)
    total = json.loads(capsys.readouterr().out)
    assert total["expected"] == pytest.approx(summary["forecast"]["expected"])
    assert total["expected"] == pytest.approx(sum(own["expected"] for own in total["perils"].values()))
    forecast(path, peril="damage")
    assert capsys.readouterr().out.startswith("motor (damage) as of 2023-12-31.")


def test_each_peril_has_its_own_calibration_in_force(path):
    book, quotes = open_book(path), path.with_name("quotes.parquet")
    (rows := pl.read_parquet(path.with_name("policies.parquet")).head(20)).write_parquet(quotes)

    def states():
        with book.store.read() as records:
            return {row["peril"]: row["state"] for row in calibration_history(records)}, records.alerts()

    assert states()[0] == {"damage": "in force", THEFT: "pending"}
    assert [each.version for each in requests_with(book.store, 1)] == [2]
    decide_calibration(book.store, 2, True, "Reviewed")
    assert states()[0] == {"damage": "in force", THEFT: "in force"}
    scored = score_file(one_peril(book, THEFT), quotes, "severity", 0.9, "two-sided", None, {}).rows
    assert rows["theft_severity"].has_nulls()
    assert (scored["point"] / rows["theft_severity"]).drop_nulls().to_list() == pytest.approx(
        [(scored["point"] / rows["theft_severity"]).mean()] * rows["theft_severity"].count()
    )
    assert scored.filter(pl.col("theft_premium").is_null())["upper"].unique().to_list() == [0]
    with pytest.raises(InputError, match="Name one with --peril"):
        one_peril(book, None)
    withdraw_run(book.store, YEAR_END, "Mistaken")
    assert states() == ({"damage": "withdrawn", THEFT: "withdrawn"}, [])


def test_one_perils_bad_data_leaves_the_other_standing_and_the_total_incomplete(path, monkeypatch):
    change(path, "policies", lambda rows: rows.drop("theft_severity"))
    checked = check_perils(open_book(path), JANUARY).perils
    assert "no column 'theft_severity'" in checked[THEFT].findings[0].message
    with web_server() as (port, received):
        monkeypatch.setenv("INSURANCE_MONITOR_ALERT_URLS", f"json://127.0.0.1:{port}")
        summary = run_month(book := open_book(path), JANUARY)
    (message,), damage = received, summary["perils"]["damage"]
    assert "partly blocked" in message["title"] and "frequency (damage)" in message["message"]
    assert (summary["status"], damage["status"], summary["missing_from_total"]) == (
        "blocked",
        "completed",
        [THEFT],
    )
    assert [year["ultimate"] for year in summary["development"]] == [
        year["ultimate"] for year in damage["development"]
    ]
    assert not any(year["complete"] for year in summary["development"])
    assert "The total is incomplete" in Path(summary["report"]).read_text()
    assert damage["calibration"]["in_force"] and verify_trail(path).status == "consistent"
    assert [each["kind"] for each in summary["perils"][THEFT]["alerts"]] == ["premium", "data_quality"]
    with book.store.read() as records:
        assert len(records.rows(schema.runs)) == 2


def test_a_trail_with_perils_does_not_go_on_without(path):
    with pytest.raises(ConfigError, match="new `name`"):
        start_run(make_book(path.parent), JANUARY)


def test_init_finds_the_perils_and_their_columns(path):
    write_draft(
        path.with_name("policies.parquet"),
        path.with_name("claims.parquet"),
        draft := path.with_name("a.toml"),
    )
    perils = open_book(draft).settings.perils
    assert list(perils) == ["damage", "theft"]
    theft = perils["theft"]
    assert (theft.policies.columns.premium, theft.model.frequency) == ("theft_premium", "theft_frequency")
    assert theft.claims.filter == {"peril": ["theft"]} and len(theft.policies.features) == 6
