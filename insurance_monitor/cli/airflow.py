"""`up` and `airflow`: start a local Airflow, or prepare another."""

import json
import os
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from insurance_monitor.cli.terminal import command_group, progress, say
from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.locations import locate

app = command_group("airflow", "Prepare an existing Airflow, or Docker Compose.")


def up(
    home: Annotated[Path, typer.Option(help="Where Airflow keeps its database, logs and secrets.")] = Path(
        "airflow-home"
    ),
    books: Annotated[
        str | None, typer.Option(help="A folder of your books. By default, simulated ones.")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on 127.0.0.1.")] = 8080,
) -> None:
    """Start Airflow with the DAGs and the dashboard, until Ctrl-C."""
    from insurance_monitor.deployment.local import airflow_environment, running_airflow

    home = home.absolute()
    environment = airflow_environment(home, locate(books or home / "books").absolute(), port)
    for request_to_stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(request_to_stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        if books is None and not (home / "books").exists():
            from insurance_monitor.workflows.demo import run_current_books

            run_current_books(home / "books", progress)
        progress("Starting Airflow")
        with running_airflow(environment) as services:
            password = json.loads((home / "passwords.json").read_text())["admin"]
            say(f"Airflow is at http://127.0.0.1:{port}\nLog in as admin with the password {password}")
            say("The dashboard is under Pricing monitor. Press Ctrl-C to stop.")
            while all(service.poll() is None for service in services):
                time.sleep(1)
            raise ConfigError(f"One of Airflow's services stopped. See the .log files in {home}.")
    say("Airflow has stopped.")


@app.command()
def install(
    home: Annotated[Path, typer.Argument(help="Airflow's home, which holds dags/ and plugins/.")],
) -> None:
    """Copy the DAGs and the plugin into an existing Airflow. Repeat it after an upgrade."""
    from insurance_monitor.deployment.local import bundled
    from insurance_monitor.store.objects import write_whole

    for folder in ("dags", "plugins"):
        for source in sorted(bundled(folder).glob("insurance_monitor_*.py")):
            write_whole(home / folder / source.name, source.read_bytes(), mode=0o644)
            say(f"Wrote {home / folder / source.name}")


@app.command()
def env(output: Annotated[Path, typer.Option(help="The file to write.")] = Path(".env")) -> None:
    """Write fresh passwords and keys for docker-compose.yml, and make the books folder beside them."""
    from insurance_monitor.deployment.credentials import new_secrets
    from insurance_monitor.store.objects import write_whole

    if output.exists():
        raise InputError(f"{output} exists, and the database may depend on its passwords. Move it first.")
    # The containers write to the books folder, so they run as its owner, but never as root.
    settings = new_secrets() | {"MONITOR_UID": str(os.getuid() or 50000)}
    write_whole(output, "".join(f"{name}={value}\n" for name, value in settings.items()).encode(), mode=0o600)
    output.with_name("books").mkdir(exist_ok=True)
    say(f"Wrote {output}. Log in to Airflow as admin, with its ADMIN_PASSWORD.")
