"""A throw-away PostgreSQL server on loopback, whether or not the tests run as root."""

import itertools
import os
import random
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg2

from rigs.absent import Absent

# Below those that outgoing connections take, since a server may be slow to bind the one that it is given.
PORTS = itertools.cycle(random.Random().sample(range(12_000, 32_000), 2_000))


def free_port():
    while True:
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port := next(PORTS)))
            return port


class Postgres:
    def __init__(self):
        found = [
            *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True),
            shutil.which("initdb"),
        ]
        if not found[0]:
            raise Absent("PostgreSQL is not installed")
        self.bin = Path(found[0]).resolve().parent
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # initdb refuses root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "--no-sync", "-A", "trust", "-U", "monitor", "-E", "UTF8", "--no-locale")
        self.start()

    def _run(self, program, *arguments):
        command = [self.bin / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.folder} -c fsync=off -c timezone=UTC"
        self._run("pg_ctl", "-w", "-l", self.folder / "log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        connection = psycopg2.connect(host="127.0.0.1", port=self.port, user="monitor", dbname="postgres")
        connection.autocommit = True
        connection.cursor().execute(f"CREATE DATABASE {name}")
        connection.close()
        return f"postgresql://monitor:hunter2@127.0.0.1:{self.port}/{name}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)
