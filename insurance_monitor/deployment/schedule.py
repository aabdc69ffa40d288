"""Which books Airflow monitors, and when. All of it is set by environment variables."""

import os
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from insurance_monitor.errors import ConfigError
from insurance_monitor.locations import Location, locate
from insurance_monitor.periods import month_end

MONTHLY, APPROVAL, DAILY, CHALLENGE = (
    f"insurance_monitor_{name}" for name in ("monthly", "approval", "daily", "challenge")
)
GRACE = timedelta(days=2)
DASHBOARD = "insurance-monitor"


def _days(variable: str, default: int, allowed: range) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdigit() or int(text) not in allowed:
        raise ConfigError(
            f"{variable} is '{text}' and must be a whole number from {allowed[0]} to {allowed[-1]}."
        )
    return int(text)


def days_after_month_end() -> int:
    return _days("INSURANCE_MONITOR_DAYS_AFTER", 5, range(1, 29))


def wait_for_data() -> timedelta:
    return timedelta(days=_days("INSURANCE_MONITOR_WAIT_DAYS", 3, range(21)))


def catch_up_from() -> datetime | None:
    """The first day on which a run may fire, if earlier months are to be caught up."""
    if not (text := os.environ.get("INSURANCE_MONITOR_FIRST_MONTH")):
        return None
    try:
        return datetime.combine(
            month_end(date.fromisoformat(f"{text}-01")) + timedelta(1), datetime.min.time(), UTC
        )
    except ValueError:
        raise ConfigError(
            f"INSURANCE_MONITOR_FIRST_MONTH is '{text}' and must be a month, such as 2025-01."
        ) from None


def month_due(today: date) -> date:
    """The latest month end whose run has come due by ``today``."""
    return month_end(today - timedelta(days_after_month_end() - 1), -1)


def month_overdue(today: date) -> date:
    """The latest month end that should have been run by ``today``, however late its data was."""
    return month_due(today - wait_for_data() - GRACE)


def as_of_for(requested: str | None, logical_date: datetime | None, run_after: datetime) -> date:
    """The date asked for, or else the month end before the run's own date. Manual runs may have no logical date."""
    return date.fromisoformat(requested) if requested else month_end((logical_date or run_after).date(), -1)


def book_files() -> dict[str, Location]:
    """Each `NAME.toml` and `NAME/monitor.toml` in the books folder, by name."""
    home = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"))
    folder = locate(os.environ.get("INSURANCE_MONITOR_BOOKS") or home / "books")
    found: dict[str, Location] = {path.stem: path for path in folder.glob("*.toml")}
    for path in folder.glob("*/monitor.toml"):
        if found.setdefault(path.parent.name, path) != path:
            raise ConfigError(
                f"{folder} has both {path.parent.name}.toml and {path.parent.name}/monitor.toml. Rename one."
            )
    if not found:
        raise ConfigError(
            f"{folder} holds no book. Set INSURANCE_MONITOR_BOOKS to the folder of your book files."
        )
    return dict(sorted(found.items()))


def book_file(name: str) -> Location:
    books = book_files()
    if name not in books:
        raise ConfigError(f"There is no book called '{name}'. Choose from: {', '.join(books)}.")
    return books[name]


def follow_up_id(conf: Mapping[str, Any]) -> str:
    """A run id for one calibration or alert of one book, in the characters that Airflow allows."""
    cause = f"calibration-{conf['version']}" if "version" in conf else f"alert-{conf['alert']}"
    return f"{quote(conf['book'], safe='').replace('%', '~')}-{cause}"
