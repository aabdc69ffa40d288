"""Timers for work in this process, and for whole processes."""

import subprocess
import tempfile
import time
from contextlib import suppress
from timeit import repeat
from typing import NamedTuple

import psutil


class Timed(NamedTuple):
    result: object
    seconds: float
    cpu_seconds: float


def timed(work) -> Timed:
    wall, processor = time.perf_counter(), time.process_time()
    result = work()
    return Timed(result, time.perf_counter() - wall, time.process_time() - processor)


def best_seconds(work, runs=3) -> float:
    return min(repeat(work, number=1, repeat=runs))


def seconds_and_megabytes(*command) -> tuple[float, float]:
    """Memory is the peak proportional set size of the process and its children."""
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as said:
        with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=said) as process:
            while process.poll() is None:
                with suppress(psutil.Error):
                    family = [process, *process.children(recursive=True)]
                    peak = max(peak, sum(each.memory_full_info().pss for each in family))
                time.sleep(0.1)
        if process.returncode:  # the time of a failure is no measurement
            said.seek(0)
            raise RuntimeError(f"{command} ended with status {process.returncode}:\n{said.read()}")
    return time.perf_counter() - started, peak / 1e6
