"""Runs the suite through Great Expectations. Only counts come back, never a row's values."""

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from insurance_monitor.config.section import suggest
from insurance_monitor.errors import ConfigError
from insurance_monitor.findings import Finding


@dataclass(frozen=True)
class Rule:
    """An expectation on one frame, and what to say if it is met and if it is not.

    A rule on the frame "load" brings the one figure that it has ``observed``.
    """

    check: str
    frame: str
    expectation: dict[str, Any]
    passed: str
    failed: str
    action: str
    blocks: bool = True
    acceptable: bool = True
    observed: float | None = None


def validate_each(
    suites: Sequence[tuple[Mapping[str, pl.DataFrame], Sequence[Rule], str | None]],
) -> list[list[Finding]]:
    return [validate(*suite) for suite in suites]


def validate(
    frames: Mapping[str, pl.DataFrame], rules: Sequence[Rule], accepted: str | None
) -> list[Finding]:
    """``accepted`` is the reason, if someone has accepted this month's data as it is."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import DataContextConfig, InMemoryStoreBackendDefaults
    from tqdm import tqdm

    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process leaks
    in_memory = InMemoryStoreBackendDefaults(init_temp_docs_sites=False)
    quiet = DataContextConfig(store_backend_defaults=in_memory, progress_bars={"globally": False})
    context = gx.get_context(quiet, mode="ephemeral")
    batches = (
        context.data_sources.add_pandas("month")
        .add_dataframe_asset("rows")
        .add_batch_definition_whole_dataframe("all")
    )
    findings = {}
    for name in {rule.frame for rule in rules}:
        suite = gx.ExpectationSuite(name, [_expectation(rule) for rule in rules if rule.frame == name])
        rows = frames[name].cast({pl.selectors.enum() | pl.selectors.categorical(): pl.String}).to_pandas()
        detail = "COMPLETE" if name == "features" else "BASIC"
        for result in batches.get_batch({"dataframe": rows}).validate(suite, result_format=detail).results:
            rule = next(rule for rule in rules if rule.check == result.expectation_config.meta["check"])
            findings[rule.check] = _finding(rule, result, frames[name], accepted)
    return [findings[rule.check] for rule in rules if rule.check in findings]


def _expectation(rule: Rule) -> Any:
    from great_expectations.expectations import registry

    settings = dict(rule.expectation)
    kind, known = str(settings.pop("type", "")), registry.list_registered_expectation_implementations()
    if kind not in known:
        raise ConfigError(f"{rule.check}: Great Expectations has no type '{kind}'. {suggest(kind, known)}")
    try:
        return registry.get_expectation_impl(kind)(**settings | {"meta": {"check": rule.check}})
    except (ValueError, TypeError) as error:
        raise ConfigError(f"{rule.check}: {' '.join(str(error).split())}") from None


def _finding(rule: Rule, result: Any, rows: pl.DataFrame, accepted: str | None) -> Finding:
    if result.success:
        return Finding("data_quality", rule.check, "pass", rule.passed)
    message = f"{rule.failed} {_detail(result.result, rows)}" if rule.failed.endswith(":") else rule.failed
    if rule.blocks and rule.acceptable and accepted:
        return Finding("data_quality", rule.check, "warn", f"{message} Accepted: {accepted}")
    return Finding("data_quality", rule.check, "fail" if rule.blocks else "warn", message, action=rule.action)


def _detail(result: Mapping[str, Any], rows: pl.DataFrame) -> str:
    if "unexpected_index_list" in result and "feature" in rows:
        return ", ".join(rows["feature"].gather(result["unexpected_index_list"])) + "."
    if "unexpected_count" in result:
        return f"{result['unexpected_count']:,} of {result['element_count']:,} new rows break it."
    if not result:
        return "it could not be evaluated. Check that it suits the column's type."
    return "the new rows break it."
