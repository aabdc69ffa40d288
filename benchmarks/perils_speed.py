"""How much longer does a first monthly run take with five perils than with one, on simulated books?"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.runner.table import Table
from benchmarks.support.timing import seconds_and_megabytes
from insurance_monitor.simulation import Scenario
from insurance_monitor.workflows.demo_perils import Peril, write_perils
from rigs.books import COMMAND

YEARS, AS_OF = 5, "2025-12-31"
PERILS = {
    "damage": Peril(severity=0.6),
    "injury": Peril(frequency=0.3, severity=2.5, long_tail=True),
    "property": Peril(frequency=0.6),
    "glass": Peril(frequency=0.8, severity=0.1, take_up=0.8),
    "theft": Peril(frequency=0.15, take_up=0.6),
}
RUNS = {"Policies": ",d", "One peril, seconds": ".1f", "Five perils, seconds": ".1f", "Ratio": ".2f"}
RUNS |= {"One peril, MB": ",.0f", "Five perils, MB": ",.0f"}


def measure(policies, perils):
    with TemporaryDirectory() as folder:
        book = write_perils(Scenario(policies // YEARS, 2021, YEARS), perils, Path(folder))
        return seconds_and_megabytes(COMMAND, "run", book, "--as-of", AS_OF)


def run(smoke: bool) -> list[Table]:
    rows = []
    for policies in [10_000] if smoke else [100_000, 1_000_000]:
        one, five = (measure(policies, dict(list(PERILS.items())[:count])) for count in (1, 5))
        rows.append([policies, one[0], five[0], five[0] / one[0], one[1], five[1]])
    return [Table("runs", RUNS, rows)]
