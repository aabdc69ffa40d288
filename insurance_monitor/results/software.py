"""Which code made a run: its release, a hash of its source, and its libraries."""

import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

from insurance_monitor.documents import digest, sha256

LIBRARIES = ("insurance-monitor", "polars", "numpy", "scipy", "catboost", "great-expectations", "evidently")
PACKAGE = Path(__file__).parents[1]


@cache
def library_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


@cache
def code_digest(package: Path = PACKAGE) -> str:
    """The same in a checkout and a wheel, which differ only in where the DAGs are and in line endings."""
    files = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    computing = {name: path for name, path in files.items() if not name.startswith("deployment/")}
    return digest(
        {name: sha256(path.read_bytes().replace(b"\r\n", b"\n")) for name, path in computing.items()}
    )
