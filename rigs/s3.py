"""A throw-away S3 server on loopback: SeaweedFS, with one user who must sign every request."""

import json
import secrets
import shutil
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import httpx

from insurance_monitor.buckets import BucketError
from insurance_monitor.locations import locate
from rigs.absent import need_programs
from rigs.airflow_api import eventually
from rigs.postgres import free_port

PARTS = ("master", "volume", "filer", "s3")


class S3:
    """``environment`` is all that a client needs, and keeps it from seeking credentials anywhere else."""

    def __init__(self):
        need_programs("weed")
        self.folder = Path(tempfile.mkdtemp(prefix="s3-"))
        self.ports = {f"{part}.port{kind}": free_port() for part in PARTS for kind in ("", ".grpc")}
        self.access_key, self.secret_key = f"AKIA{secrets.token_hex(8).upper()}", secrets.token_hex(20)
        user = {"accessKey": self.access_key, "secretKey": self.secret_key}
        identity = {"name": "monitor", "credentials": [user], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "users.json").write_text(json.dumps({"identities": [identity]}))
        # By default a bucket gets seven volumes, and the server runs out.
        (self.folder / "master.toml").write_text("[master.volume_growth]\ncopy_1 = 1\n")
        address = f"http://127.0.0.1:{self.ports['s3.port']}"
        self.environment = {
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": address,
            "AWS_ALLOW_HTTP": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_METADATA_ENDPOINT": address,
        }
        options = self.ports | {
            "dir": self.folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "s3.ip.bind": "127.0.0.1",
            "s3.config": self.folder / "users.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": self.folder / "s3.sock",
            "filer.localSocket": self.folder / "filer.sock",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
        }
        with (self.folder / "log").open("w") as log:
            command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)

    def new_bucket(self):
        """The caller has put ``environment`` in force."""
        bucket = locate(f"s3://{(name := uuid.uuid4().hex)}")

        def is_made():
            assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
            with suppress(httpx.TransportError, BucketError):
                httpx.post(f"http://127.0.0.1:{self.ports['filer.port']}/buckets/{name}/", trust_env=False)
                return not bucket.is_dir()

        eventually(is_made, 60)
        return bucket

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)
        for part in PARTS:  # it has no option to put these elsewhere
            Path(f"/tmp/seaweedfs-{part}-grpc-{self.ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)


def upload(folder, place):
    for file in folder.rglob("*"):
        if file.is_file():
            (place / file.relative_to(folder).as_posix()).write_bytes(file.read_bytes())
    return place
