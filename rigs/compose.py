"""The services of docker-compose.yml as plain processes on loopback, each in a folder of its own."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from rigs.absent import need_libraries, need_programs
from rigs.books import cli
from rigs.postgres import free_port

ROOT = Path(__file__).parents[1]


class Compose:
    """``dot_env`` is what a user adds to `.env`, and ``overrides`` is laid over every service's environment."""

    def __init__(self, folder, database, mail_port, dot_env, overrides, prefix=""):
        need_programs("docker-compose", "redis-server")
        need_libraries("celery", "redis")
        self.folder, self.processes = folder, {}
        cli("airflow", "env", "--output", folder / ".env")
        with (folder / ".env").open("a") as file:
            file.writelines(f"{name}='{value}'\n" for name, value in dot_env.items())
        # As in a container, nothing else is inherited.
        self.bare = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        command = ["docker-compose", "-f", ROOT / "docker-compose.yml", "--project-directory", folder]
        text = subprocess.check_output(
            [*command, "--profile", "celery", "config", "--format", "json"], env=self.bare, text=True
        )
        api, redis = free_port(), free_port()
        for inside, outside in {
            "$$": "$",
            "postgres:5432/monitor": database.split("@")[1],
            "127.0.0.1:8080": f"127.0.0.1:{api}{prefix}",
            "api-server:8080": f"127.0.0.1:{api}{prefix}",
            "redis:6379": f"127.0.0.1:{redis}",
            "mail:1025": f"127.0.0.1:{mail_port}",
            "exec redis-server": f"exec redis-server --bind 127.0.0.1 --port {redis}",
            '"redis-cli",': f'"redis-cli", "-p", "{redis}",',
            "/opt/monitor": str(ROOT),
        }.items():
            text = text.replace(inside, outside)
        self.services = json.loads(text)["services"]
        self.overrides = overrides | {
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(api),
            "PYTHONPATH": str(ROOT),
        }

    def environment(self, service, name=None):
        (home := self.folder / (name or service)).mkdir(exist_ok=True)
        given = {
            key: value.replace("/opt/airflow", str(home))
            for key, value in self.services[service]["environment"].items()
        }
        return self.bare | given | self.overrides | {"HOME": str(home), "TMPDIR": str(home)}

    def start(self, service, *more, name=None):
        environment = self.environment(service, name)
        with (self.folder / f"{name or service}.log").open("a") as log:
            command = [*self.services[service]["command"], *more]
            process = psutil.Popen(command, env=environment, cwd=environment["HOME"], stdout=log, stderr=log)
        self.processes[name or service] = process
        return process

    def run(self, service, *command):
        return subprocess.run(command, env=self.environment(service), capture_output=True, text=True)

    def is_healthy(self, service):
        assert self.processes[service].poll() is None, (self.folder / f"{service}.log").read_text()[-3000:]
        kind, *test = self.services[service]["healthcheck"]["test"]
        return not self.run(service, *(["sh", "-c"] if kind == "CMD-SHELL" else []), *test).returncode

    def family(self, name):
        with suppress(psutil.NoSuchProcess):
            return [self.processes[name], *self.processes[name].children(recursive=True)]
        return []

    def kill(self, name):
        for process in self.family(name):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.processes.pop(name).wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in list(self.processes):
            self.kill(name)
