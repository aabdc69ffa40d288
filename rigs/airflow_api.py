"""Airflow's REST API on loopback, as the end-to-end tests use it."""

import json
import time
from pathlib import Path

import httpx

from insurance_monitor.deployment.schedule import MONTHLY


def eventually(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(1)
    return outcome


class Client(httpx.Client):
    def __init__(self, environment, user="admin", password=None):
        super().__init__(base_url=environment["AIRFLOW__API__BASE_URL"], timeout=120, trust_env=False)
        self.password = (
            password
            or json.loads(Path(environment["AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE"]).read_text())[
                user
            ]
        )
        self.token = self.post("/auth/token", json={"username": user, "password": self.password}).json()[
            "access_token"
        ]
        self.headers["Authorization"] = f"Bearer {self.token}"

    def api(self, method, path, **body):
        response = self.request(method, f"/api/v2/{path}", json=body or None)
        assert response.is_success, response.text
        return response.json()

    def trigger(self, dag=MONTHLY, **conf):
        """Returns the run once it has ended."""
        path = f"dags/{dag}/dagRuns"
        path += "/" + self.api("POST", path, logical_date=None, conf=conf)["dag_run_id"]
        eventually(lambda: self.api("GET", path)["state"] in ("success", "failed"), 900)
        return self.api("GET", path)

    def unpause(self, dag):
        eventually(lambda: self.patch(f"/api/v2/dags/{dag}", json={"is_paused": False}).is_success)

    def runs(self, dag=MONTHLY):
        return self.api("GET", f"dags/{dag}/dagRuns?order_by=id")["dag_runs"]

    def finished(self, count, dag=MONTHLY):
        def all_done():
            runs = [run for run in self.runs(dag) if run["state"] in ("success", "failed")]
            return runs if len(runs) >= count else None

        return eventually(all_done, 900)

    def tasks(self, run):
        return self.api("GET", f"dags/{run['dag_id']}/dagRuns/{run['dag_run_id']}/taskInstances?limit=100")[
            "task_instances"
        ]
