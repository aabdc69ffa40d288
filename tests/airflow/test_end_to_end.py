"""The real scheduler on PostgreSQL takes three books through three months."""

import shutil
from datetime import date
from types import SimpleNamespace

import httpx
import pytest

from insurance_monitor.deployment import schedule
from insurance_monitor.deployment.local import airflow_environment, running_airflow
from insurance_monitor.periods import month_end
from insurance_monitor.simulation import Drift, Scenario, simulate
from insurance_monitor.workflows.evidence import read_log
from rigs.airflow_api import Client, eventually
from rigs.books import cli, make_book
from rigs.listeners import mail_server, mail_url, web_server
from rigs.postgres import free_port
from tests.browser import HOSTILE, HOSTILE_FEATURE, browser_page, with_hostile_text

pytestmark = pytest.mark.e2e
MONTHS = [month_end(date.today(), -back) for back in (3, 2, 1)]
FIRST_YEAR = MONTHS[0].year - 4
DASHBOARD = "/insurance-monitor"


def write_books(folder, store):
    drifting = simulate(
        Scenario(
            20_000, FIRST_YEAR, 6, 0.2, "short", drifts=(Drift("segment", month_end(MONTHS[0], -8), 1.8),)
        )
    )
    stable = simulate(Scenario(4_000, FIRST_YEAR, 6, 0.3, "short"))
    books = {
        "drifting": make_book(
            folder / "drifting",
            store,
            book=drifting,
            name="drifting",
            policies=with_hostile_text(drifting.policies),
            edits=HOSTILE_FEATURE,
        ),
        "stable": make_book(
            folder / "stable",
            store,
            book=stable,
            name="stable",
            edits=[("currency", 'approval = "required"\ncurrency')],
        ),
        "broken": make_book(folder / "broken", store, book=stable, name="broken"),
    }
    (folder / "broken" / "claims.parquet").write_text("not Parquet")
    return books


@pytest.fixture(scope="module")
def deployed(postgres, tmp_path_factory):
    home, mail_port = tmp_path_factory.mktemp("airflow"), free_port()
    books = write_books(home / "books", '[store]\ndatabase = "airflow:monitor_store"\n')
    with (
        mail_server(mail_port) as inbox,
        web_server() as (port, heartbeats),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("AIRFLOW_CONN_MONITOR_STORE", postgres.new_database())
        environment = airflow_environment(home, home / "books", free_port()) | {
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": postgres.new_database().replace(
                "postgresql", "postgresql+psycopg2"
            ),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "True",
            "INSURANCE_MONITOR_DAYS_AFTER": "1",
            "INSURANCE_MONITOR_FIRST_MONTH": f"{MONTHS[0]:%Y-%m}",
            "INSURANCE_MONITOR_ALERT_URLS": mail_url(mail_port),
            "INSURANCE_MONITOR_HEARTBEAT_URL": f"http://127.0.0.1:{port}/beat",
        }
        with running_airflow(environment):
            admin = Client(environment)
            admin.unpause(schedule.MONTHLY)
            runs = admin.finished(3)
            yield SimpleNamespace(**locals())


def recorded(book):
    with book.store.read() as records:
        return [
            (run["as_of"], run["result_digest"])
            for run in sorted(records.runs(), key=lambda run: run["sequence"])
        ]


def test_months_go_in_order_with_the_commands_digests(deployed, tmp_path):
    for name, book in write_books(tmp_path, "").items():
        if name != "broken":
            summaries = cli("backfill", book.path, "--from", MONTHS[0], "--to", MONTHS[-1], "--json")
            assert recorded(deployed.books[name]) == [
                (each["as_of"], each["result_digest"]) for each in summaries
            ]


def test_every_part_on_the_home_page_is_healthy(deployed):
    assert {part["status"] for part in deployed.admin.api("GET", "monitor/health").values()} == {"healthy"}


def test_only_the_broken_book_fails(deployed):
    for run in deployed.runs:
        failed = [
            (task["task_id"], task["rendered_map_index"])
            for task in deployed.admin.tasks(run)
            if task["state"] == "failed"
        ]
        assert (run["state"], failed) == ("failed", [("book.pull", "broken")])
    events = deployed.admin.api("GET", "assets/events")["asset_events"]
    assert sorted(event["extra"]["version"] for event in events if event["extra"]["book"] == "drifting") == [
        1,
        2,
        3,
    ]


def test_mail_arrives_for_the_current_month_and_for_each_failure(deployed):
    assert sorted(mail["Subject"].split(": ")[0] for mail in deployed.inbox) == [
        *["broken"] * 3,
        f"drifting, {MONTHS[-1]}",
        f"stable, {MONTHS[-1]}",
    ]
    assert any("Action: refit" in mail.get_body(("plain",)).get_content() for mail in deployed.inbox)


def test_an_approval_through_the_api_goes_on_the_ledger(deployed):
    path = f"dags/{schedule.APPROVAL}/dagRuns/stable-calibration-3/taskInstances/ask/-1/hitlDetails"
    eventually(lambda: deployed.admin.get(f"/api/v2/{path}").is_success)
    assert deployed.admin.api("GET", path)["subject"] == "Put calibration 3 of stable in force?"
    answer = {"chosen_options": ["Approve"], "params_input": {"reason": "Widths reviewed"}}
    assert Client(deployed.environment, "viewer").patch(f"/api/v2/{path}", json=answer).status_code == 403
    deployed.admin.api("PATCH", path, **answer)
    (entry,) = eventually(lambda: read_log(deployed.books["stable"].store, "calibration_approved"))
    assert (entry["actor"], entry["text"]) == ("admin", "Approved calibration 3: Widths reviewed")


def test_the_dashboard_keeps_out_strangers_viewers_and_other_sites(deployed):
    base, acknowledge = deployed.admin.base_url, f"{DASHBOARD}/books/drifting/alerts/1/acknowledge"
    for page in ("/", "/books/drifting/", "/books/drifting/audit", "/books/drifting/pack.zip"):
        assert httpx.get(f"{base}{DASHBOARD}{page}", trust_env=False).status_code == 401
        assert deployed.admin.get(DASHBOARD + page).status_code == 200
    assert Client(deployed.environment, "viewer").post(acknowledge, data={"reason": "x"}).status_code == 403
    for headers in ({}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}):
        with_cookie = headers | {"Cookie": f"_token={deployed.admin.token}"}
        assert (
            httpx.post(
                f"{base}{acknowledge}", data={"reason": "x"}, headers=with_cookie, trust_env=False
            ).status_code
            == 403
        )
    assert deployed.admin.get(f"{DASHBOARD}/books/drifting/reports/%2E%2E/monitor.db").status_code == 404
    assert read_log(deployed.books["drifting"].store, "acknowledged") == []


def test_the_dashboard_in_a_browser(deployed):
    with browser_page(base := str(deployed.admin.base_url)) as page:
        page.goto(base)
        page.locator("input[name=username]").fill("admin")
        page.locator("input[name=password]").fill(deployed.admin.password)
        page.locator("button[type=submit]").click()
        page.get_by_role("link", name="Pricing monitor").first.click()
        frame = page.frame_locator("iframe")
        frame.get_by_text("Run failed").wait_for()
        page.screenshot(path=deployed.home / "books.png")
        frame.get_by_role("link", name="drifting").click()
        assert HOSTILE in frame.locator(".verdict").first.inner_text()
        page.screenshot(path=deployed.home / "book.png")
        frame.get_by_label("Reason").fill(HOSTILE)
        frame.get_by_role("button", name="Acknowledge").click()
        frame.get_by_text(f"Acknowledged by admin: {HOSTILE}").wait_for()
        frame.get_by_role("link", name="Audit log").click()
        with page.expect_download() as download:
            frame.get_by_role("link", name="evidence pack").click()
        page.screenshot(path=deployed.home / "audit.png")
        assert "Consistent" in cli(
            "audit", "verify", shutil.copy(download.value.path(), deployed.home / "pack.zip")
        )

        page.goto(f"{base}{DASHBOARD}/books/drifting/")
        page.screenshot(path=deployed.home / "book-whole.png", full_page=True)
        page.get_by_role("link", name="Report for").click()
        page.get_by_role("link", name="Evidently").click()
        page.get_by_text("Data Drift Summary").wait_for()
        assert page.evaluate("window.origin") == "null"


def test_an_alert_that_advises_a_refit_starts_one_challenge(deployed):
    assert [run["state"] for run in deployed.admin.finished(1, schedule.CHALLENGE)] == ["success"]
    assert "Challenged the model" in deployed.admin.get(f"{DASHBOARD}/books/drifting/").text


def test_the_daily_dag_verifies_and_beats(deployed):
    deployed.admin.unpause(schedule.DAILY)
    assert (deployed.admin.finished(1, schedule.DAILY)[0]["state"], len(deployed.heartbeats)) == (
        "success",
        1,
    )


def test_a_manual_run_takes_a_book_and_a_date(deployed):
    earlier = month_end(MONTHS[0], -1).isoformat()
    deployed.admin.api(
        "POST",
        f"dags/{schedule.MONTHLY}/dagRuns",
        logical_date=None,
        conf={"book": "stable", "as_of": earlier},
    )
    assert deployed.admin.finished(4)[-1]["state"] == "success"
    assert (recorded(deployed.books["stable"])[-1][0], len(recorded(deployed.books["drifting"]))) == (
        earlier,
        3,
    )
