"""The `insurance-monitor` command. Each command imports what it needs when called, so that help is instant."""

import sys
import traceback

import typer

from insurance_monitor.cli import (
    airflow,
    alerts,
    audit,
    calibrations,
    develop,
    first_steps,
    large_claims,
    monthly,
    refit,
    score,
    walk_forward,
)
from insurance_monitor.cli.terminal import progress
from insurance_monitor.errors import MonitorError

MALFUNCTION = 3

app = typer.Typer(
    help="Monitor an insurance pricing model, month by month.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    monthly.demo,
    first_steps.init,
    first_steps.check,
    first_steps.train,
    monthly.run,
    monthly.backfill,
    monthly.withdraw,
    score.score,
    score.forecast,
    develop.develop,
    large_claims.large_claims,
    walk_forward.splits,
    walk_forward.backtest,
    refit.bands,
    refit.challenge,
    airflow.up,
):
    app.command()(command)
app.add_typer(alerts.app, name="alerts")
app.add_typer(calibrations.app, name="calibrations")
app.add_typer(audit.app, name="audit")
app.add_typer(airflow.app, name="airflow")


def main() -> None:
    try:
        app(prog_name="insurance-monitor")
    except MonitorError as error:
        progress(f"Error: {error}")
        sys.exit(error.exit_status)
    except OSError as error:
        progress(f"Error: {error}")
        sys.exit(MonitorError.exit_status)
    except Exception:  # Python's own status, 1, would read as "blocked"
        traceback.print_exc()
        sys.exit(MALFUNCTION)
