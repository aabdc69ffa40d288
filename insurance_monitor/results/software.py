"""Which code made a run: its release, a hash of its source, and its libraries."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from insurance_monitor.documents import digest, sha256

LIBRARIES = ("insurance-monitor", "polars", "numpy", "scipy", "catboost", "great-expectations", "evidently")
EXTRAS = ("lightgbm", "xgboost", "xgboost-cpu")
PACKAGE = Path(__file__).parents[1]


@cache
def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    for name in EXTRAS:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


@cache
def code_digest(package: Path = PACKAGE) -> str:
    """The same in a checkout and a wheel, which differ only in where the DAGs are and in line endings."""
    files = {path.relative_to(package).as_posix(): path for path in package.rglob("*.py")}
    computing = {name: path for name, path in files.items() if not name.startswith("deployment/")}
    return digest(
        {name: sha256(path.read_bytes().replace(b"\r\n", b"\n")) for name, path in computing.items()}
    )
