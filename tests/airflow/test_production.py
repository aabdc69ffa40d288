"""Airflow as it is run in earnest: Celery workers that share no folder, a bucket, FAB and a path prefix.

Last month's claims are late. While its run waits, the months before are backfilled and a worker is killed.
"""

import re
import secrets
from datetime import date
from types import SimpleNamespace

import httpx
import polars as pl
import psutil
import pytest
import sqlalchemy as sql
from polars.testing import assert_frame_equal

from insurance_monitor.deployment.schedule import DAILY, MONTHLY
from insurance_monitor.governance.alerts.lifecycle import decide
from insurance_monitor.governance.daily import daily_care
from insurance_monitor.periods import month_end
from insurance_monitor.simulation import Scenario, simulate
from insurance_monitor.store.locating import open_store
from insurance_monitor.store.signing import KEY_VARIABLE
from insurance_monitor.store.urls import resolve_url
from insurance_monitor.workflows.evidence import read_log
from rigs.airflow_api import Client, eventually
from rigs.books import cli, make_book
from rigs.compose import Compose
from rigs.listeners import mail_server, web_server
from rigs.postgres import free_port
from rigs.s3 import upload
from tests.browser import browser_page

pytestmark = pytest.mark.e2e
MONTHS = [month_end(date.today(), -back) for back in (3, 2, 1)]
DAY = min(date.today().day, 28)  # so that last month's run has only just come due
KEY, PASSWORD = secrets.token_hex(32), secrets.token_hex(12)
PREFIX, DASHBOARD = "/team/airflow", "/insurance-monitor"
SETTINGS = {
    "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager",
    "AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS": "True",
    # By default it takes five and ten minutes to give up on a dead worker's tasks.
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
    "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT": "90",
    "OMP_NUM_THREADS": "1",
}
LOCK_HOLDERS = """
SELECT client_port FROM pg_locks JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND objsubid = 2 AND granted AND datname = current_database()
"""
SKIP_RETRY_DELAY = """
UPDATE task_instance SET end_date = end_date - interval '1 minute' WHERE state = 'up_for_retry' RETURNING task_id
"""


def write_book(folder):
    book = simulate(Scenario(3_000, MONTHS[0].year - 4, 6, 0.3, "short"))
    (folder / "claims").mkdir(parents=True)
    is_late = pl.col("valuation_date") > MONTHS[-2]
    book.claims.filter(~is_late).write_parquet(folder / "claims" / "earlier.parquet")
    book.claims.filter(is_late).write_parquet(folder / "claims" / "late.parquet")
    return make_book(folder, book=book, edits=[('"claims.parquet"', '"claims/*.parquet"')])


def query(database, statement):
    with sql.create_engine(resolve_url(database, None), poolclass=sql.NullPool).begin() as connection:
        result = connection.exec_driver_sql(statement)
        return result.scalars().all() if result.returns_rows else None


def states(admin, run):
    return {task["task_id"]: task["state"] for task in admin.tasks(run)}


@pytest.fixture(scope="module")
def deployed(postgres, s3, tmp_path_factory):
    bucket, local = s3.new_bucket(), write_book(tmp_path_factory.mktemp("local"))
    book = upload(local.folder, bucket / "books" / "motor") / "monitor.toml"
    more = f'[store]\nfolder = "{bucket}store"\ndatabase = "env:LEDGER"\ncheckpoints = "{bucket}outside"\n'
    book.write_bytes((local.path.read_text() + more).encode())
    (book.parent / "claims/late.parquet").unlink(missing_ok=True)
    database, ledger, mail_port = postgres.new_database(), postgres.new_database(), free_port()
    with (
        mail_server(mail_port) as inbox,
        web_server() as (port, heartbeats),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("LEDGER", ledger)
        dot_env = s3.environment | {
            "EXECUTOR": "CeleryExecutor",
            "BOOKS_URL": bucket / "books",
            "LEDGER": ledger,
            KEY_VARIABLE: "airflow:signing_key",
            "INSURANCE_MONITOR_DAYS_AFTER": DAY,
            "INSURANCE_MONITOR_WAIT_DAYS": 5,
            "INSURANCE_MONITOR_HEARTBEAT_URL": f"http://127.0.0.1:{port}/beat",
        }
        folder = tmp_path_factory.mktemp("compose")
        with Compose(folder, database, mail_port, dot_env, SETTINGS, PREFIX) as compose:
            assert compose.start("migrate").wait() == 0
            user = f"-u admin -p {PASSWORD} -r Admin -f A -l Admin -e admin@example.com".split()
            assert compose.run("migrate", "airflow", "users", "create", *user).returncode == 0
            for service in ("redis", "api-server"):
                compose.start(service)
                eventually(lambda service=service: compose.is_healthy(service))
            admin = Client(environment := compose.environment("api-server"), "admin", PASSWORD)
            admin.api("POST", "connections", connection_id="signing_key", conn_type="generic", password=KEY)
            compose.start("worker", "--celery-hostname", "second@%h", name="second")
            for service in (services := ("scheduler", "dag-processor", "triggerer", "worker")):
                compose.start(service)
            for service in services:
                eventually(lambda service=service: compose.is_healthy(service))
            admin.finished(1, DAILY)
            (scheduled,) = eventually(admin.runs)
            eventually(lambda: states(admin, scheduled).get("book.wait_for_data") == "up_for_reschedule")
            yield SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def backfilled(deployed):
    """Kills the worker that holds the book's lock. Gives the states of the waiting run's tasks at the end."""

    def lock_holder():
        ports = query(deployed.ledger, LOCK_HOLDERS)
        pids = {each.pid for each in psutil.net_connections("tcp") if each.laddr.port in ports}
        return [
            name
            for name in ("worker", "second")
            if pids & {each.pid for each in deployed.compose.family(name)}
        ]

    first, last = (f"{month.replace(day=DAY)}T00:00:00Z" for month in MONTHS[1:])
    deployed.admin.api("POST", "backfills", dag_id=MONTHLY, from_date=first, to_date=last)
    deployed.compose.kill(eventually(lock_holder)[0])
    eventually(lambda: query(deployed.database, SKIP_RETRY_DELAY))
    deployed.admin.finished(2)
    return states(deployed.admin, deployed.scheduled)


@pytest.fixture(scope="module")
def runs(deployed, backfilled):
    (deployed.book.parent / "claims/late.parquet").write_bytes(
        (deployed.local.folder / "claims/late.parquet").read_bytes()
    )
    query(deployed.database, "UPDATE task_reschedule SET reschedule_date = now()")  # as if an hour had passed
    return deployed.admin.finished(3)


@pytest.fixture
def alert(deployed, runs, monkeypatch):
    """The number of an alert that is open for this test alone."""
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    with (store := open_store(deployed.book)).read() as records:
        number = len(records.alerts(resolved_too=True)) + 1
    daily_care(store, "NO_URLS", month_end(date.today(), number), "test")
    yield number
    with store.write() as ledger:
        decide(ledger, number, "resolved", "The test is over")


def test_late_data_is_waited_for_without_holding_a_worker(deployed, backfilled):
    assert (backfilled["book.wait_for_data"], backfilled["book.pull"]) == ("up_for_reschedule", None)


def test_months_go_in_order_through_a_killed_worker_with_the_local_digests(deployed, runs):
    assert [run["state"] for run in runs] == ["success"] * 3
    assert [task for run in runs for task in deployed.admin.tasks(run) if task["try_number"] > 1]
    summaries = cli("backfill", deployed.local.path, "--from", MONTHS[0], "--to", MONTHS[-1], "--json")
    with open_store(deployed.book).read() as records:
        recorded = sorted(records.runs(), key=lambda run: run["sequence"])
    assert [(run["as_of"], run["status"], run["result_digest"]) for run in recorded] == [
        (each["as_of"], "completed", each["result_digest"]) for each in summaries
    ]


def test_last_months_message_leads_to_its_report(deployed, runs):
    (mail,) = deployed.inbox
    text = mail.get_body(("plain",)).get_content()
    assert mail["Subject"].startswith(f"motor, {MONTHS[-1]}")
    assert f"Report: {deployed.bucket}store/motor/reports/{MONTHS[-1]}" in text
    assert f"Dashboard: {deployed.admin.base_url}plugin/pricing-monitor" in text


def test_an_unchanged_rerun_announces_nothing(deployed, runs):
    rerun = deployed.admin.trigger()
    assert (rerun["state"], states(deployed.admin, rerun)["book.publish"]) == ("success", "skipped")
    events = deployed.admin.api("GET", "assets/events")["asset_events"]
    assert (sorted(event["extra"]["version"] for event in events), len(deployed.inbox)) == ([1, 2, 3], 1)


def test_a_validator_needs_neither_airflow_nor_the_key(deployed, runs, tmp_path):
    assert cli("audit", "verify", deployed.book).startswith("Verified")
    assert "same figures" in cli("audit", "replay", deployed.book, "--as-of", MONTHS[-1])
    for name, book in (("there", deployed.book), ("here", deployed.local.path)):
        cli("score", book, deployed.local.folder / "policies.parquet", "--output", tmp_path / f"{name}.csv")
    there, here = (pl.read_csv(tmp_path / f"{name}.csv") for name in ("there", "here"))
    assert_frame_equal(there, here, rel_tol=1e-9)  # machines may differ in a float's last digit


def log_in(page, address, user):
    page.set_default_timeout(120_000)
    page.goto(address)
    page.locator("input[name=username]").fill(user)
    page.locator("input[name=password]").fill(PASSWORD)
    page.locator("[type=submit]").click()
    page.get_by_role("link", name="Pricing monitor").first.wait_for()


def test_the_dashboard_follows_fabs_roles(deployed, alert):
    def client(name, role):
        user = {"username": name, "first_name": name, "last_name": name, "email": f"{name}@example.com"}
        made = deployed.admin.post(
            "/auth/fab/v1/users", json=user | {"password": PASSWORD, "roles": [{"name": role}]}
        )
        assert made.is_success, made.text
        return Client(deployed.environment, name, PASSWORD)

    for role, dag in (("Pricing", MONTHLY), ("Others", DAILY)):
        rights = [
            {"action": {"name": act}, "resource": {"name": f"DAG:{dag}"}} for act in ("can_read", "can_edit")
        ]
        made = deployed.admin.post("/auth/fab/v1/roles", json={"name": role, "actions": rights})
        assert made.is_success, made.text
    users = [client("viewer", "Viewer"), client("actuary", "Pricing"), client("outsider", "Others")]
    for page in ("/", "/books/motor/", "/books/motor/audit", "/books/motor/pack.zip"):
        assert (
            httpx.get(f"{deployed.admin.base_url}{DASHBOARD[1:]}{page}", trust_env=False).status_code == 401
        )
        assert [user.get(DASHBOARD + page).status_code for user in users] == [200, 200, 403]

    expired = httpx.get(
        f"{deployed.admin.base_url}{DASHBOARD[1:]}/", headers={"Accept": "text/html"}, trust_env=False
    )
    assert expired.headers["location"].startswith(f"{PREFIX}/api/v2/auth/login?next=")
    settled = f"{DASHBOARD}/books/motor/calibrations/1/approve"
    answers = [user.post(settled, data={"reason": "Fine"}).status_code for user in (*users, deployed.admin)]
    assert answers == [403, 403, 403, 400]

    path = f"{DASHBOARD}/books/motor/alerts/{alert}/acknowledge"
    assert [user.post(path, data={"reason": "Seen"}).status_code for user in users] == [403, 303, 403]
    assert [entry["actor"] for entry in read_log(open_store(deployed.book), "acknowledged")][-1:] == [
        "actuary"
    ]


def test_the_dashboard_in_a_browser_under_a_prefix(deployed, alert, tmp_path):
    with browser_page(base := str(deployed.admin.base_url)) as page:
        log_in(page, f"{base}plugin/pricing-monitor", "admin")
        frame = page.frame_locator("iframe")
        frame.get_by_role("link", name="motor").click()
        frame.locator(f"#alert-{alert}").get_by_label("Reason").first.fill("Chasing it")
        frame.locator(f"#alert-{alert}").get_by_role("button", name="Acknowledge").click()
        frame.get_by_text("Acknowledged by admin: Chasing it").wait_for()
        page.screenshot(path=deployed.folder / "book.png")
        frame.get_by_role("link", name="Audit log").click()
        with page.expect_download() as download:
            frame.get_by_role("button", name="evidence pack").click()
        download.value.save_as(tmp_path / "pack.zip")
        frame.get_by_role("link", name="← motor").click()
        frame.get_by_role("link", name="Report for").click()
        frame.get_by_role("link", name="Evidently").click()
        frame.get_by_text("Data Drift Summary").wait_for()
    outside = deployed.bucket / "outside" / "motor"
    assert cli("audit", "verify", tmp_path / "pack.zip", "--checkpoint", outside).startswith("Verified")


def test_a_broken_trail_stops_the_heartbeat_and_sends_a_link_to_the_log(deployed, runs):
    beats = len(deployed.heartbeats)
    assert (deployed.admin.trigger(DAILY)["state"], len(deployed.heartbeats)) == ("success", beats + 1)
    deployed.inbox.clear()
    next(deployed.bucket.glob("store/motor/reports/*/report.html")).write_bytes(b"Nothing to see")
    assert (deployed.admin.trigger(DAILY)["state"], len(deployed.heartbeats)) == ("failed", beats + 1)
    (mail,) = eventually(lambda: deployed.inbox)
    assert mail["Subject"] == "motor: monitoring failed"
    with browser_page(str(deployed.admin.base_url)) as page:
        log_in(page, re.search(r"http\S+", mail.get_body(("plain",)).get_content())[0], "admin")
        page.get_by_text("care").first.wait_for()
        assert "/tasks/care/mapped/0" in page.url


def test_a_heartbeat_that_fails_does_not_quote_its_url(deployed):
    url = f"INSURANCE_MONITOR_HEARTBEAT_URL=http://127.0.0.1:{deployed.port}/s3cret token"
    script = "from dags.insurance_monitor_daily import heartbeat; heartbeat.function()"
    said = deployed.compose.run("migrate", "env", url, "python", "-c", script).stderr
    assert "The heartbeat failed with InvalidURL" in said
    assert "s3cret" not in said


def test_no_machine_keeps_a_secret_or_a_books_rows(deployed, runs, s3):
    files = [file for file in deployed.folder.rglob("*") if file.is_file() and file.name != ".env"]
    assert [file for file in files if file.suffix == ".log" and "task_id=book.record" in str(file)]
    assert [file for file in files if file.suffix in (".parquet", ".gz", ".html", ".key")] == []
    for secret in (KEY, s3.secret_key, "hunter2"):
        assert [file for file in files if secret.encode() in file.read_bytes()] == []
