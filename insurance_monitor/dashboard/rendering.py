"""The dashboard's templates, which build on the report's."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader

from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.governance.failures import plain_cause
from insurance_monitor.report.pages import environment


@cache
def _templates() -> Environment:
    loaders = [PackageLoader(f"insurance_monitor.{package}") for package in ("dashboard", "report")]
    return environment().overlay(loader=ChoiceLoader(loaders))


def render(template: str, **context: Any) -> str:
    return (
        _templates().get_template(template).render(alert_name=alert_name, plain_cause=plain_cause, **context)
    )
