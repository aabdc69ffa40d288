"""A real Airflow on loopback, without Docker."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from insurance_monitor.deployment.credentials import new_secrets
from insurance_monitor.errors import ConfigError
from insurance_monitor.locations import Location
from insurance_monitor.store.objects import write_whole

# Airflow's log servers would listen on every interface. Our DAGs need no triggerer, but the home page shows its health.
SERVICES = (
    ["api-server"],
    ["scheduler", "--skip-serve-logs"],
    ["dag-processor"],
    ["triggerer", "--skip-serve-logs"],
)
SECONDS_TO_START, SECONDS_TO_STOP = 180, 20


def bundled(name: str) -> Path:
    """The `dags` or `plugins` folder: inside an installed wheel, or at the top of a checkout."""
    packaged = Path(__file__).with_name(name)
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / name


def airflow_environment(home: Path, books: Location, port: int) -> dict[str, str]:
    """Settings for an Airflow in ``home``, whose secrets are made on first use. The caller's own settings win."""
    if find_spec("airflow") is None:
        raise ConfigError("Airflow is not installed. Install this package with its `airflow` extra.")
    if not (kept := home / "secrets.json").exists():
        write_whole(kept, json.dumps(new_secrets()).encode(), mode=0o600)
    secrets = json.loads(kept.read_text())
    passwords = home / "passwords.json"
    write_whole(
        passwords,
        json.dumps({user: secrets[f"{user.upper()}_PASSWORD"] for user in ("admin", "viewer")}).encode(),
        mode=0o600,
    )
    address = f"http://127.0.0.1:{port}"
    settings = {
        "CORE__LOAD_EXAMPLES": "False",
        "CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "CORE__PARALLELISM": "3",
        "CORE__DAGS_FOLDER": str(bundled("dags")),
        "CORE__PLUGINS_FOLDER": str(bundled("plugins")),
        "CORE__SIMPLE_AUTH_MANAGER_USERS": "admin:admin,viewer:viewer",
        "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
    }
    ours = {
        "AIRFLOW_HOME": str(home),
        "INSURANCE_MONITOR_BOOKS": str(books),
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": address,
        "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{address}/execution/",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}",
    }
    keys = {name: value for name, value in secrets.items() if name.startswith("AIRFLOW__")}
    return {f"AIRFLOW__{name}": value for name, value in settings.items()} | keys | dict(os.environ) | ours


@contextmanager
def running_airflow(environment: Mapping[str, str]) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Starts the services and waits until they are healthy. Leaving stops them and all that they began."""
    home = Path(environment["AIRFLOW_HOME"])
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port := int(environment["AIRFLOW__API__PORT"]))) == 0:
            raise ConfigError(f"Port {port} is in use. Choose another with --port.")
    processes: list[subprocess.Popen[bytes]] = []

    def start(arguments: Sequence[str]) -> subprocess.Popen[bytes]:
        with (home / f"{arguments[0]}.log").open("ab") as log:
            command = [sys.executable, "-m", "airflow", *arguments]
            processes.append(
                subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
            )
        return processes[-1]

    try:
        if start(["db", "migrate"]).wait():
            raise ConfigError(f"Airflow's database could not be set up. See {home / 'db.log'}.")
        processes.clear()
        for service in SERVICES:
            start(service)
        deadline = time.monotonic() + SECONDS_TO_START
        while not _is_healthy(environment["AIRFLOW__API__BASE_URL"]):
            if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
                raise ConfigError(f"Airflow did not start. See the .log files in {home}.")
            time.sleep(1)
        yield processes
    finally:
        _stop(processes)


def _is_healthy(address: str) -> bool:
    try:
        with build_opener(ProxyHandler({})).open(f"{address}/api/v2/monitor/health", timeout=5) as response:
            health = json.load(response)
    except OSError:
        return False
    return all(
        health[part]["status"] == "healthy"
        for part in ("metadatabase", "scheduler", "dag_processor", "triggerer")
    )


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    """The API server goes last, because tasks report to it as they end."""
    for process in reversed(processes):
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(SECONDS_TO_STOP)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
