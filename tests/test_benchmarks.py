"""The benchmarks' runner, and that the manual shows what they measured."""

import sys
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.runner.manual import CLOSING, stale_pages, with_tables
from benchmarks.runner.record import RESULTS, Record
from benchmarks.runner.running import names, run_all
from benchmarks.runner.table import TEXT, Table
from insurance_monitor.results.software import code_digest
from rigs.absent import need_libraries

COLUMNS = {"Book": TEXT, "Error": "+.1%"}


def errors(smoke):
    return [Table("errors", COLUMNS, [["motor", np.float32(-0.25)], ["home", np.nan]])]


@pytest.fixture
def made_up(monkeypatch):
    runs = {"sound": errors, "lacking": lambda _: need_libraries("no_such_peer"), "broken": lambda _: 1 / 0}
    for name, run in runs.items():
        monkeypatch.setitem(sys.modules, f"benchmarks.{name}", SimpleNamespace(run=run))


def test_the_manuals_tables_are_those_in_the_results():
    assert not list(stale_pages()), "run `python -m benchmarks tables`"


def test_every_benchmark_imports_and_every_result_has_one():
    assert all(callable(import_module(f"benchmarks.{name}").run) for name in names())
    assert {path.stem for path in RESULTS.glob("*.json")} <= set(names())


def test_a_result_reaches_the_page_with_its_release(made_up, tmp_path):
    assert run_all(["sound"], False, tmp_path)
    record = Record.read("sound", tmp_path)
    assert (record.code, record.tables[0].rows) == (code_digest(), [["motor", -0.25], ["home", None]])
    page = with_tables(f"Before\n<!-- benchmark sound errors -->\nstale\n{CLOSING}\nAfter\n", tmp_path)
    assert "| motor | −25.0% |\n| home |  |\n" in page and f"release {record.release}" in page
    assert page.startswith("Before\n") and page.endswith("\nAfter\n") and "stale" not in page
    with pytest.raises(ValueError, match="not followed by"):
        with_tables("<!-- benchmark sound errors -->\nProse that must not be lost\n", tmp_path)


def test_smoke_results_and_skips_are_not_kept(made_up, tmp_path, capsys):
    assert run_all(["sound"], True, tmp_path) and run_all(["lacking"], False, tmp_path)
    assert "lacking: skipped (not installed: no_such_peer)" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_a_failure_fails_the_command_but_does_not_stop_the_rest(made_up, tmp_path):
    assert not run_all(["broken", "sound"], False, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["sound.json"]


def test_a_cell_holds_one_figure():
    with pytest.raises(TypeError, match="holds numbers"):
        Table("errors", COLUMNS, [["motor", "1%, 2%"]])
