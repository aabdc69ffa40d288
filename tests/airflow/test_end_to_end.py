"""The real scheduler on PostgreSQL takes three books through three months."""

import re
import shutil
import zipfile
from datetime import date
from types import SimpleNamespace

import httpx
import pytest
import sqlalchemy as sql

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
APPROVALS = f"dags/{schedule.APPROVAL}/dagRuns"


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
            policies=with_hostile_text(drifting.policies, HOSTILE.replace("*", "+")),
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
    assert any("Rebase the model." in mail.get_body(("plain",)).get_content() for mail in deployed.inbox)


def ended(deployed, version):
    """The states of an approval's tasks once it is over, as if its watch had not five minutes to wait."""
    database = sql.create_engine(
        deployed.environment["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"], poolclass=sql.NullPool
    )
    run_id = f"stable-calibration-{version}"

    def over():
        with database.begin() as connection:
            waiting = "SELECT id FROM task_instance WHERE run_id = %s"
            connection.exec_driver_sql(
                f"UPDATE task_reschedule SET reschedule_date = now() WHERE ti_id IN ({waiting})", (run_id,)
            )
        runs = [run for run in deployed.admin.runs(schedule.APPROVAL) if run["dag_run_id"] == run_id]
        return [run for run in runs if run["state"] in ("success", "failed")]

    return {task["task_id"]: task["state"] for task in deployed.admin.tasks(*eventually(over, 600))}


def announced(deployed):
    events = deployed.admin.api("GET", "assets/events?order_by=timestamp")["asset_events"]
    return [event["extra"]["version"] for event in events if event["extra"]["book"] == "stable"]


def test_a_superseded_request_is_withdrawn(deployed):
    assert ended(deployed, 1)["ask"] == "skipped"
    answer = {"chosen_options": ["Approve"], "params_input": {"reason": "Too late"}}
    path = f"/api/v2/{APPROVALS}/stable-calibration-1/taskInstances/ask/-1/hitlDetails"
    assert deployed.admin.patch(path, json=answer).is_client_error


def test_an_approval_through_the_api_goes_on_the_ledger(deployed):
    path = f"{APPROVALS}/stable-calibration-3/taskInstances/ask/-1/hitlDetails"
    eventually(lambda: deployed.admin.get(f"/api/v2/{path}").is_success)
    eventually(lambda: deployed.admin.api("GET", path)["task_instance"]["state"] == "awaiting_input")
    request = deployed.admin.api("GET", path)
    assert request["subject"] == "Put calibration 3 of stable in force?"
    assert not request["params"]["reason"]["value"]
    assert deployed.admin.get(re.search(r"its report]\((.*?)\)", request["body"])[1]).is_success
    blank, answer = (
        {"chosen_options": ["Approve"], "params_input": {"reason": reason}}
        for reason in (" ", "Widths reviewed")
    )
    assert deployed.admin.patch(f"/api/v2/{path}", json=blank).status_code == 400
    assert Client(deployed.environment, "viewer").patch(f"/api/v2/{path}", json=answer).status_code == 403
    deployed.admin.api("PATCH", path, **answer)
    (entry,) = eventually(lambda: read_log(deployed.books["stable"].store, "calibration_approved"))
    assert (entry["actor"], entry["text"]) == ("admin", "Approved calibration 3: Widths reviewed")
    assert eventually(lambda: announced(deployed)) == [3]
    assert (ended(deployed, 3)["publish"], announced(deployed)) == ("skipped", [3])


def test_the_dashboard_keeps_out_strangers_viewers_and_other_sites(deployed):
    base, acknowledge = deployed.admin.base_url, f"{DASHBOARD}/books/drifting/alerts/1/acknowledge"
    for page in ("/", "/books/drifting/", "/books/drifting/audit", "/books/drifting/pack.zip"):
        assert httpx.get(f"{base}{DASHBOARD}{page}", trust_env=False).status_code == 401
        assert deployed.admin.get(DASHBOARD + page).status_code == 200
    assert Client(deployed.environment, "viewer").post(acknowledge, data={"reason": "x"}).status_code == 403
    others = [
        "alerts/1/silence",
        "alerts/1/resolve",
        "calibrations/3/approve",
        "calibrations/3/rollback",
        "runs",
    ]
    viewer, form = (
        Client(deployed.environment, "viewer"),
        {"reason": "x", "as_of": MONTHS[0], "until": date.today()},
    )
    for action in (*others, "challenges", f"runs/{MONTHS[0]}/1/withdraw"):
        path, elsewhere = f"{DASHBOARD}/books/drifting/{action}", {"Sec-Fetch-Site": "cross-site"}
        assert viewer.post(path, data=form).status_code == 403
        assert deployed.admin.post(path, data=form, headers=elsewhere).status_code == 403
    assert "<form" not in viewer.get(f"{DASHBOARD}/books/drifting/").text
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


def test_every_error_is_a_page_that_leads_back(deployed):
    book = f"{DASHBOARD}/books/drifting"
    for status, response in (
        (404, deployed.admin.get(f"{DASHBOARD}/nowhere")),
        (404, deployed.admin.get(f"{DASHBOARD}/books/nobody/")),
        (422, deployed.admin.get(f"{book}/audit?first=soon")),
        (400, deployed.admin.post(f"{book}/alerts/1/resolve", data={"reason": " "})),
        (400, deployed.admin.post(f"{book}/calibrations/1/rollback", data={"reason": "It is not in force"})),
    ):
        assert (response.status_code, f'<a href="{DASHBOARD}/">' in response.text) == (status, True)


def log_in(page, deployed):
    page.locator("input[name=username]").fill("admin")
    page.locator("input[name=password]").fill(deployed.admin.password)
    page.locator("button[type=submit]").click()


def act(place, button, folded=None):
    """Gives a reason and presses the button, in the part of a page that has them."""
    if folded:
        place = place.locator("details", has_text=folded).first
        place.get_by_text(folded).click()
    place.get_by_label("Reason").first.fill(f"{button} {HOSTILE}")
    place.get_by_role("button", name=button, exact=True).click()


def test_the_dashboard_in_a_browser(deployed):
    with browser_page(base := str(deployed.admin.base_url)) as page:
        page.set_default_timeout(120_000)
        page.goto(base)
        log_in(page, deployed)
        page.get_by_role("link", name="Pricing monitor").first.click()
        frame = page.frame_locator("iframe")
        frame.get_by_text("Run failed").wait_for()
        assert frame.locator("td:first-child").all_inner_texts() == ["drifting", "stable", "broken"]
        frame.get_by_role("link", name="drifting").click()
        alert = frame.locator("#alert-1")
        assert HOSTILE in alert.inner_text()
        act(alert, "Acknowledge")
        alert.get_by_text(f"Acknowledged by admin: Acknowledge {HOSTILE}").wait_for()
        act(alert, "Add a note")
        alert.get_by_text(f"Acknowledged by admin: Add a note {HOSTILE}").wait_for()
        assert alert.get_by_text("Acknowledged by admin").count() == 2
        with page.expect_download() as download:
            frame.get_by_role("link", name="Download the relativities").first.click()
        assert download.value.suggested_filename.startswith(f"advice-{MONTHS[-1]}")

        frame.get_by_role("link", name="Audit log").click()
        frame.get_by_label("Actor").select_option("admin")
        frame.get_by_role("button", name="Filter").click()
        frame.locator("tbody:not(:has(tr:nth-child(3)))").wait_for()
        frame.get_by_label("First month").select_option(str(MONTHS[1]))
        with page.expect_download() as download:
            frame.get_by_role("button", name="evidence pack").click()
        pack = shutil.copy(download.value.path(), deployed.home / "pack.zip")
        assert "Consistent" in cli("audit", "verify", pack)
        reports = [name for name in zipfile.ZipFile(pack).namelist() if name.endswith("/report.html")]
        assert sorted(name.split("/")[1][:10] for name in reports) == list(map(str, MONTHS[1:]))

        page.context.clear_cookies()
        page.goto(f"{base}{DASHBOARD}/books/drifting/")
        log_in(page, deployed)
        page.get_by_role("link", name="Every month").click()
        page.locator("td a").first.click()
        page.get_by_role("link", name="Evidently").click()
        page.get_by_text("Data Drift Summary").wait_for()
        assert page.evaluate("window.origin") == "null"

        page.goto(f"{base}{DASHBOARD}/books/broken/")
        page.locator(".verdict", has_text="The error names claims.parquet").first.get_by_role("link").click()
        page.wait_for_url("**/tasks/book.pull/**")


def test_a_challenge_is_started_by_hand_under_that_persons_name(deployed):
    assert deployed.admin.runs(schedule.CHALLENGE) == []  # a rebase starts none
    started = deployed.admin.post(f"{DASHBOARD}/books/stable/challenges", data={"as_of": MONTHS[-1]})
    assert started.status_code == 303
    assert [run["state"] for run in deployed.admin.finished(1, schedule.CHALLENGE)] == ["success"]
    assert [entry["actor"] for entry in read_log(deployed.books["stable"].store, "challenge")] == ["admin"]
    assert "Challenged the model" in deployed.admin.get(f"{DASHBOARD}/books/stable/").text


def test_the_daily_dag_verifies_and_beats(deployed):
    deployed.admin.unpause(schedule.DAILY)
    assert (deployed.admin.finished(1, schedule.DAILY)[0]["state"], len(deployed.heartbeats)) == (
        "success",
        1,
    )


def test_a_month_is_started_by_hand_under_that_persons_name(deployed):
    earlier, runs = month_end(MONTHS[0], -1).isoformat(), f"{DASHBOARD}/books/stable/runs"
    assert [deployed.admin.post(runs, data={"as_of": earlier}).status_code for _ in range(2)] == [303, 400]
    assert deployed.admin.finished(4)[-1]["state"] == "success"
    entry = read_log(deployed.books["stable"].store, "run_completed")[-1]
    assert (entry["data"]["as_of"], entry["actor"], len(recorded(deployed.books["drifting"]))) == (
        earlier,
        "admin",
        3,
    )


def test_the_other_decisions_in_a_browser(deployed):
    store = deployed.books["drifting"].store
    before = len(read_log(store, actor="admin"))
    with browser_page(base := str(deployed.admin.base_url)) as page:
        page.set_default_timeout(120_000)
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(f"{base}{DASHBOARD}/books/drifting/")
        log_in(page, deployed)
        page.locator("#alert-1").get_by_text("Silence it").click()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        page.locator("#alert-1").get_by_label("Until").fill(str(month_end(date.today(), 1)))
        page.locator("#alert-1").get_by_text("Silence it").click()
        for place, button, folded in (
            ("#alert-1", "Silence", "Silence it"),
            ("#alert-1", "Resolve", "Resolve it"),
            ("main", "Roll back", "Roll it back"),
            ("main", "Withdraw", "Withdraw it"),
        ):
            with page.expect_navigation():
                act(page.locator(place), button, folded)
    taken = {entry["type"] for entry in read_log(store, actor="admin")[before:]}
    assert taken >= {"alert_silenced", "alert_resolved", "calibration_rolled_back", "run_withdrawn"}


def test_advice_to_refit_starts_a_challenge(deployed):
    path = deployed.books["stable"].folder
    upended = simulate(
        Scenario(
            4_000, FIRST_YEAR, 6, 0.3, "short", drifts=(Drift("ranking", month_end(MONTHS[0], -18), -1),)
        )
    )
    upended.claims.write_parquet(path / "claims.parquet")
    with (path / "monitor.toml").open("a") as settings:
        settings.write(f'[checks.accepted_months]\n"{MONTHS[-1]:%Y-%m}" = "Other claims"\n')
    before = len(deployed.admin.runs(schedule.CHALLENGE))
    assert deployed.admin.trigger(book="stable", as_of=str(MONTHS[-1]))["state"] == "success"
    started = deployed.admin.finished(before + 1, schedule.CHALLENGE)[-1]
    assert started["state"] == "success" and started["dag_run_id"].startswith("stable-alert-")
