"""A benchmark's tables on disk, with what measured them."""

import json
import os
import platform
from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path

import psutil

from benchmarks.runner.table import Table
from insurance_monitor.results.software import code_digest, library_versions

RESULTS = Path(__file__).parents[1] / "results"


@dataclass
class Record:
    """``code`` and ``date`` are None for figures that were taken from a release's manual."""

    name: str
    release: str
    code: str | None
    date: str | None
    hardware: str
    tables: list[Table]

    @classmethod
    def of_today(cls, name: str, tables: list[Table]) -> "Record":
        release = library_versions()["insurance-monitor"]
        return cls(name, release, code_digest(), str(date.today()), _hardware(), tables)

    @classmethod
    def read(cls, name: str, folder: Path = RESULTS) -> "Record":
        fields = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
        return cls(**fields | {"tables": [Table(**table) for table in fields["tables"]]})

    def write(self, folder: Path = RESULTS) -> None:
        text = json.dumps(asdict(self), indent=1, ensure_ascii=False, allow_nan=False)
        (folder / f"{self.name}.json").write_text(text + "\n", encoding="utf-8")


def _hardware() -> str:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = psutil.virtual_memory().total / 2**30
    return f"{cores} {platform.machine()} core{'s' * (cores != 1)} with {memory:.0f} GB"
