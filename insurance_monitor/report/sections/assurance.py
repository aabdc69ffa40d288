"""What the figures rest on: the data, the leakage checks, and the method with its limits."""

from typing import Any

from insurance_monitor.config.models import NEVER_TRAINED
from insurance_monitor.development.results import DevelopmentResult
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import Context
from insurance_monitor.report.pages import Column, Section, Table

PAIR = [Column("Item", "item"), Column("Value", "value")]
LIMITS = [
    "Ultimates assume that claims will develop as they have, once changes in handling are allowed for. A change "
    "that is too small or too recent to detect biases the newest years.",
    "No theorem covers intervals on developed claims. Their coverage is provisional until the year matures, and "
    "each run judges it again.",
    "Coverage holds on average over groups of policies, not for one policy, and only while the future resembles "
    "the calibration years, trended.",
    "Alerts need both significance and materiality, so small shifts, and any shift in a small book, take time to show.",
]
TARGET_METHODS = {
    "completion": "Open claims follow similar claims from developed years, and unreported claims are added, "
    "balanced to the chain-ladder ultimate",
    "factor": "Reported amounts are multiplied by the development factor",
    "mature": "Only mature years are used",
}


def data(report: Context) -> Section:
    accounts = report.inputs.reconciliation
    columns = [
        Column("Table", "table", f.words),
        Column("Rows read", "read", f.whole),
        Column("Used", "used", f.whole),
        Column("Set aside", "set_aside", f.whole),
        Column("Control total", "measure", f.words),
        Column("Total read", "amount_read", f.whole),
        Column("Total used", "amount_used", f.whole),
        Column("Total set aside", "amount_set_aside", f.whole),
    ]
    left_out = "; ".join(
        f"{getattr(account, key):,} rows of {account.table} {why}"
        for account in accounts
        for key, why in (
            ("later", "dated later"),
            ("filtered_out", "outside the filter"),
            ("uncovered", "without this cover"),
        )
        if getattr(account, key)
    )
    note = (
        "The claims total adds up every valuation row, so it checks the load and is not the cost of claims."
    )
    premiums = [
        {"table": account.table, "measure": "written premium"}
        | {f"amount_{name}": amount for name, amount in account.premium.items()}
        for account in accounts
        if account.premium
    ]
    reasons = [vars(reason) | {"table": account.table} for account in accounts for reason in account.reasons]
    by_reason = [
        Column("Table", "table", f.words),
        Column("Reason", "reason"),
        Column("Rows", "rows", f.whole),
        Column("Control total", "amount", f.whole),
    ]
    return Section(
        "Is the data sound?",
        [
            Table(
                "Reconciliation",
                columns,
                [*accounts, *premiums],
                note + f" Not read: {left_out}." * bool(left_out),
            ),
            Table("Rows set aside", by_reason, reasons),
            *report.checks("Data checks", "data_quality"),
        ],
    )


def leakage(report: Context) -> Section:
    skipped = "" if report.findings("leakage") else "Not checked, because the data checks failed."
    return Section("Has anything leaked?", [skipped, *report.checks("Leakage checks", "leakage")])


def method(report: Context) -> Section:
    settings, inputs = report.settings, report.inputs
    model = settings.model
    items = {
        "Model": report.model.label,
        "Predictions": ", ".join(f"{name}: {' × '.join(parts)}" for name, parts in model.parts.items()),
        "In force from": (first := inputs.versions[-1].in_force_from) and f.long_date(first),
        "Trained on accidents to": model.trained_through > NEVER_TRAINED
        and f.long_date(model.trained_through),
        "Target loss ratio": settings.target_loss_ratio and f.percent(settings.target_loss_ratio),
        "Owner": model.owner,
        "Purpose": model.purpose,
        **(selections(report, developed) if (developed := report.figures.development) else {}),
        "Intervals": f"{f.words(settings.intervals.method)}, judged before they are recalibrated",
        "Run": inputs.run_id,
        "Result digest": report.result.result_digest,
        "Code": inputs.code,
        "Software": ", ".join(f"{name} {version}" for name, version in inputs.libraries.items()),
    }
    rows = [{"item": item, "value": value} for item, value in items.items() if value]
    return Section("Method and limits", [Table("Basis", PAIR, rows), *LIMITS])


def selections(report: Context, developed: DevelopmentResult) -> dict[str, Any]:
    chosen = developed.selections
    if all(year.share_developed == 1 for year in developed.years):
        basis: dict[str, Any] = {"Development": "None: claims are at ultimate"}
    else:
        links = [f"{link.accident_year} after {link.age} months" for link in chosen.exclude_links]
        window = f"the last {chosen.window} years" if chosen.window else "all years"
        fitted = f"Volume-weighted chain ladder by {chosen.grain}, on {window}"
        basis = {
            "Development": "The reserving team's pattern" if chosen.pattern else fitted,
            "Tail factor": f.factor(chosen.tail_factor),
            "Left out of the factors": ", ".join(
                [*links, *(f"calendar year {year}" for year in chosen.exclude_diagonals)]
            ),
            "Large-loss cap": chosen.large_loss_cap and report.money(chosen.large_loss_cap),
            "Calibration targets": TARGET_METHODS[chosen.targets],
        }
    trends = {"claim size": developed.trend, "frequency": developed.frequency_trend}
    return basis | {
        f"Trend in {name} beyond the model": trend and f"{f.change(trend.rate)} a year ({trend.source})"
        for name, trend in trends.items()
    }
