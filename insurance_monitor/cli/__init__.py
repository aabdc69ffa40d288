"""The `insurance-monitor` command. Each command imports what it needs when called, so that help is instant."""

import os
import sys
import traceback
from collections.abc import Callable
from itertools import chain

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
from insurance_monitor.cli.terminal import Commands, progress
from insurance_monitor.errors import MonitorError

MALFUNCTION = 3

TASKS: dict[str, list[Callable[..., None] | typer.Typer]] = {
    "Set up a book": [monthly.demo, first_steps.init, first_steps.check, first_steps.train],
    "Monitor it each month": [monthly.run, monthly.backfill, alerts.app, calibrations.app, monthly.withdraw],
    "Price and plan": [score.score, score.forecast],
    "Study the model and the claims": [
        refit.challenge,
        refit.bands,
        walk_forward.splits,
        walk_forward.backtest,
        develop.develop,
        large_claims.large_claims,
    ],
    "Give evidence to a validator": [audit.app],
    "Run on Airflow": [airflow.up, airflow.app],
}


class ByTask(Commands):
    """Typer groups commands only in Rich's markup, which is slow to import."""

    def sections(self) -> dict[str, list[str]]:
        return {task: [_name(member) for member in members] for task, members in TASKS.items()}


def _name(member: Callable[..., None] | typer.Typer) -> str:
    return str(member.info.name) if isinstance(member, typer.Typer) else member.__name__.replace("_", "-")


app = typer.Typer(
    cls=ByTask,
    help="Monitor an insurance pricing model, month by month.",
    epilog="To see it at work, run `insurance-monitor demo`. Every command has its own --help.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for member in chain(*TASKS.values()):
    if isinstance(member, typer.Typer):
        app.add_typer(member, name=_name(member))
    else:
        app.command(_name(member))(member)


def main() -> None:
    # As `one_blas_thread` does, for every command and its children.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
