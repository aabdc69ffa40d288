import re
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pytest

from insurance_monitor.findings import Finding
from insurance_monitor.governance.alerts.delivery import deliver_outbox, destinations
from insurance_monitor.governance.alerts.lifecycle import CARRIED, marking_carried, still_open
from insurance_monitor.pipeline.conclusion import one_alert_a_cause
from insurance_monitor.pipeline.monthly import backfill, run_month
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.workflows.evidence import read_log, verify_trail
from rigs.books import cli, make_book, small_book
from rigs.listeners import mail_server, mail_url, web_server
from rigs.postgres import free_port

URLS = "INSURANCE_MONITOR_ALERT_URLS"
FEBRUARY = date(2024, 2, 29)


@pytest.fixture
def webhook(monkeypatch):
    with web_server() as (port, received):
        monkeypatch.setenv(URLS, f"json://127.0.0.1:{port}/hook/s3cret-token")
        yield received


def test_the_manuals_teams_address_keeps_its_route(monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "alerts.md").read_text()
    monkeypatch.setenv(URLS, re.search(r"\| Teams \|.*?`(.*?)`", manual)[1])
    (teams,) = (each.service for each in destinations(URLS))
    assert (teams.power_automate, teams.api_version, teams.signature) == (True, "1", "SIGNATURE")


def test_only_a_real_pass_resolves_an_alert():
    alert = Finding("frequency", "level", "fail", "up", "fuel=Electric")
    for status, segment, left in (
        ("warn", "fuel=Electric", 1),
        ("too_little_data", "fuel=Electric", 1),
        ("pass", None, 1),
        ("pass", "fuel=Electric", 0),
    ):
        assert len(still_open([alert], [Finding("frequency", "level", status, "", segment)])) == left


def test_another_checks_pass_resolves_nothing_in_doubt_or_in_a_blocked_run():
    alert, other = Finding("development", "reporting", "fail", ""), Finding("development", "mack", "pass", "")
    assert still_open([alert], [other, Finding("development", "reporting", "warn", "")]) == [alert]
    assert alert in still_open([alert], [other, Finding("leakage", "periods", "fail", "")])


def test_a_lost_ranking_raises_no_coverage_alert_beside_its_own():
    missed = Finding("coverage", "coverage", "fail", "", action="Review the model's level.")
    ranking = Finding("ranking", "book", "fail", "")
    findings = one_alert_a_cause([missed, ranking], [])
    assert still_open([], findings) == [ranking] and "alert on ranking" in findings[0].action
    assert one_alert_a_cause([missed], []) == [missed]


def test_an_alert_that_is_carried_on_says_once_that_its_figures_are_old():
    alerts = [Finding("coverage", "coverage", "fail", "Held 80%.")]
    for status, message in (("warn", f"Held 80%. {CARRIED}"),) * 2 + (("fail", "Held 85%."),):
        findings = [Finding("coverage", "coverage", status, "Held 85%.")]
        alerts = marking_carried(still_open(alerts, findings), findings)
        assert [each.message for each in alerts] == [message]


def test_a_message_outlives_a_server_that_is_down_and_is_never_repeated(monitored, monkeypatch, caplog):
    port = free_port()
    monkeypatch.setenv(URLS, mail_url(port))
    run_month(monitored, FEBRUARY)
    with mail_server(port) as inbox:
        assert deliver_outbox(monitored.store, URLS) == []
        run_month(monitored, FEBRUARY)
    (mail,) = inbox
    assert mail["Subject"] == "motor, 2024-02-29: no alerts"
    assert [entry["type"] for entry in read_log(monitored.store, "deliver")] == [
        "delivery_failed",
        "message_delivered",
    ]
    (monitored.folder / "mail.txt").write_text(mail.get_body(("plain",)).get_content())
    assert "Verified through" in cli(
        "audit", "verify", monitored.path, "--checkpoint", monitored.folder / "mail.txt"
    )
    logged = [each.getMessage() for each in caplog.records if each.name != "mail.log"]  # the server's own
    assert "example.com" not in str([read_log(monitored.store), logged])


def test_a_destination_that_has_the_message_is_not_sent_it_again(monitored, webhook, monkeypatch):
    monkeypatch.setenv(URLS, f"json://127.0.0.1:{free_port()}", prepend=" ")
    run_month(monitored, FEBRUARY)
    assert (len(deliver_outbox(monitored.store, URLS)), len(webhook)) == (1, 1)
    assert not [file for file in monitored.store.folder.parent.rglob("*.*") if b"s3cret" in file.read_bytes()]


def test_a_test_message_and_a_bad_url(monitored, webhook):
    assert "URL 1: delivered" in cli("alerts", "test", monitored.path)
    assert webhook[0]["title"] == "motor: test message"
    assert "s3cret" not in cli("alerts", "test", monitored.path, status=2, **{URLS: "nonsense://s3cret"})


def test_an_alert_raised_on_wrong_data_closes_when_the_month_is_restated(tmp_path):
    electric = pl.col("fuel") == "Electric"
    wrong = small_book().policies.with_columns(
        pl.col("pred_frequency") * pl.when(electric).then(0.4).otherwise(1)
    )
    assert [a["segment"] for a in run_month(make_book(tmp_path, policies=wrong), FEBRUARY)["alerts"]] == [
        "fuel=Electric"
    ]
    assert run_month(make_book(tmp_path), FEBRUARY)["alerts"] == []


def test_an_alert_from_opening_to_decision(tmp_path, webhook):
    drift = Drift("frequency", date(2023, 6, 1), 1.35)
    book = make_book(tmp_path, book=simulate(Scenario(20_000, 2020, 5, 0.2, "short", drifts=(drift,))))
    (november,) = backfill(book, date(2023, 11, 1), date(2023, 11, 30))
    assert ([(alert["kind"], alert["segment"]) for alert in november["alerts"]], webhook) == (
        [("frequency", None)],
        [],
    )

    cli("alerts", "acknowledge", book.path, 1, "--reason", "Rate change due")
    run_month(book, date(2023, 12, 31))
    assert "Alert 1: frequency (open since 2023-11-30, acknowledged by" in webhook[0]["message"]

    cli("alerts", "silence", book.path, 1, "--until", date.today() + timedelta(30), "--reason", "Known")
    assert len(run_month(book, date(2024, 1, 31))["alerts"]) == 1
    assert "frequency" not in webhook[1]["message"].split("Report:")[0]

    standing = cli("alerts", "list", book.path, "--json")
    assert run_month(book, date(2023, 3, 31))["alerts"] == []
    assert (cli("alerts", "list", book.path, "--json"), len(webhook)) == (standing, 2)

    cli("alerts", "resolve", book.path, 1, "--reason", "Rates changed")
    assert "not open" in cli("alerts", "resolve", book.path, 1, "--reason", "Twice", status=2)
    assert "Resolved alert 1 by decision: Rates changed" in cli("audit", "log", book.path, "--type", "alert")
    assert "Consistent" in cli("audit", "verify", book.path)


@pytest.mark.parametrize(
    "others", ["to=gone@example.com,pricing@example.com", "to=pricing@example.com&cc=gone@example.com"]
)
def test_a_refused_recipient_is_reported_and_the_other_gets_the_message_once(monitored, monkeypatch, others):
    port = free_port()
    monkeypatch.setenv(URLS, f"mailto://127.0.0.1:{port}?from=monitor@example.com&{others}")
    with mail_server(port, refusing=["gone@example.com"]) as inbox:
        run_month(monitored, FEBRUARY)
        assert "did not reach URL 1, recipient" in cli("alerts", "deliver", monitored.path, status=1)
        monkeypatch.setenv(URLS, mail_url(port))
        assert deliver_outbox(monitored.store, URLS) == []
    assert [mail.envelope.rcpt_tos for mail in inbox] == [["pricing@example.com"]]
    assert "example.com" not in str(read_log(monitored.store))


def test_every_form_of_our_own_message_anchors_the_trail(tmp_path, monkeypatch):
    book, port = make_book(tmp_path, name='Zürich "auto"'), free_port()
    with mail_server(port) as inbox, web_server(raw=True) as (hook, bodies):
        hooks = [f"{scheme}://127.0.0.1:{hook}" for scheme in ("json", "xml", "form")]
        monkeypatch.setenv(URLS, " ".join([mail_url(port), f"{mail_url(port)}&format=text", *hooks]))
        run_month(book, FEBRUARY)
    saved = [*(mail.envelope.content for mail in inbox), *bodies]
    assert len(saved) == 5
    for content in saved:
        (tmp_path / "saved").write_bytes(content)
        assert verify_trail(book.path, checkpoints=[tmp_path / "saved"]).status == "verified"
