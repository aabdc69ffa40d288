"""Finding the benchmarks, and running them one after another."""

import pkgutil
import time
import traceback
from importlib import import_module
from pathlib import Path

import benchmarks
from benchmarks.runner.record import RESULTS, Record
from rigs.absent import Absent


def names() -> list[str]:
    modules = pkgutil.iter_modules(benchmarks.__path__)
    return sorted(each.name for each in modules if not each.ispkg and not each.name.startswith("_"))


def run_all(chosen: list[str], smoke: bool, folder: Path = RESULTS) -> bool:
    """Whether none failed. One failure does not stop the rest, which may have hours to run."""
    outcomes = {}
    for name in chosen:
        print(f"# {name}\n", flush=True)
        started = time.perf_counter()
        try:
            _run(name, smoke, folder)
            outcomes[name] = f"ran in {time.perf_counter() - started:.1f} s"
        except Absent as reason:
            outcomes[name] = f"skipped ({reason})"
        except Exception:
            traceback.print_exc()
            outcomes[name] = "failed"
    for name, outcome in outcomes.items():
        print(f"{name}: {outcome}")
    return "failed" not in outcomes.values()


def _run(name: str, smoke: bool, folder: Path) -> None:
    tables = list(import_module(f"benchmarks.{name}").run(smoke))
    for table in tables:
        print(f"{table.name}\n\n{table.markdown()}\n", flush=True)
    if not smoke:
        Record.of_today(name, tables).write(folder)
