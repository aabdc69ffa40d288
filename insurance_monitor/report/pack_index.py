"""The page that a validator opens first in an evidence pack."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from insurance_monitor.documents import to_json
from insurance_monitor.errors import InputError
from insurance_monitor.governance.alerts.message import alert_name
from insurance_monitor.governance.audit.chain import Chain
from insurance_monitor.governance.audit.narration import narrate
from insurance_monitor.governance.in_force import REVOCATIONS
from insurance_monitor.report import formats as f
from insurance_monitor.report.context import Context, context_of
from insurance_monitor.report.files import EVIDENTLY, INDEX, signpost_to
from insurance_monitor.report.months import History, history_of
from insurance_monitor.report.pages import Column, Section, Table, render
from insurance_monitor.report.sections import assurance
from insurance_monitor.report.sections.development import factors_used, ultimates_table
from insurance_monitor.store.records import Row, by_peril
from insurance_monitor.store.store import MONTHS, Store

EVENTS = [
    Column("Entry", "sequence", f.whole),
    Column("Time (UTC)", "time"),
    Column("Actor", "actor"),
    Column("Event", "text"),
]
CHANGES = ("configuration_", "model_", "key_", "snapshots_", "challenge_", "loss_", "store_")
DECISIONS = (
    "alert_opened",
    "alert_ack",
    "alert_sil",
    "alert_passed",
    "alert_resolved",
    "run_blocked",
    "run_failed",
    "run_withdrawn",
    "alert_withdrawn",
    "alert_retired",
)
CALIBRATION_DECISIONS = (
    "calibration_put_in_force",
    "calibration_approved",
    "calibration_rejected",
    *REVOCATIONS,
)
PLAN = (
    "Each month the data is validated, claims are developed, the intervals in force are judged and then "
    "recalibrated, and the model is tested for drift. Failed data or leakage checks block the run. Drift that "
    "is both significant and material opens an alert, which closes only on a pass or a recorded decision."
)


def pack_pages(store: Store, chain: Chain, runs: list[Row], members: Collection[str]) -> dict[str, bytes]:
    """The first page, and all that the sealed reports link to among the months'."""
    history, chosen = history_of(store), {run["data"]["run_id"] for run in runs}
    here = replace(history, runs=[run for run in history.runs if run["run_id"] in chosen])
    last = max(run["as_of"] for run in here.runs)
    months = {INDEX: here.index(pack=True)} | {
        signpost_to(run["run_id"]): history.signpost(run, is_here=run["run_id"] in chosen)
        for run in history.runs
        if run["as_of"] < last
    }
    pages = {f"reports/{MONTHS}/{name}": page for name, page in months.items()}
    return {INDEX: _first_page(here, chain, members).encode()} | pages


def _first_page(history: History, chain: Chain, members: Collection[str]) -> str:
    lost = history.lost
    reports: dict[str | None, list[Context]] = {}
    for run in (run for run in history.runs if not run["withdrawn_at"]):
        for peril, own in by_peril(run).items():
            if lost.isdisjoint((own["inputs"], own["result"])):
                reports.setdefault(peril, []).append(context_of(history.objects, own))
    if not reports:
        raise InputError(
            "Every run in that period was withdrawn or has lost its files. Widen --from and --to."
        )

    def events(title: str, kinds: tuple[str, ...]) -> Table | str:
        rows = [
            e | {"text": narrate(e), "time": e["time"][:19].replace("T", " ")}
            for e in chain.entries
            if e["type"].startswith(kinds)
        ]
        return Table(title, EVENTS, rows) if rows else f"{title}: none."

    digests = [
        Column("Run", "run_id"),
        Column("State", "state", f.words),
        Column("Result digest", "result_digest"),
    ]
    recorded = [
        run | {"state": "withdrawn" if run["withdrawn_at"] else run["status"]} for run in history.runs
    ]
    sections = [
        Section(
            "Reports",
            [
                history.table(""),
                _challenges(chain, members),
                Table("Result digests", digests, recorded, folded=True),
            ],
        ),
        *(section.of_peril(peril) for peril, own in reports.items() for section in _evidence(own)),
        Section("Change log", [events("Changes", CHANGES)]),
        Section(
            "Breaches and decisions",
            [
                events("Alerts and blocked runs", DECISIONS),
                events("Decisions on calibrations", CALIBRATION_DECISIONS),
            ],
        ),
        Section(
            "Limitations",
            [*assurance.LIMITS, "This pack is evidence. It does not state that any rule has been met."],
        ),
    ]
    return render(
        "pack.html",
        chain=chain,
        runs=history.runs,
        erased=any(
            path.endswith(EVIDENTLY)
            for entry in chain.of_type("snapshots_erased")
            for path in entry["data"]["erased"]
        ),
        sections=sections,
        latest=max(_latest(own).result.as_of for own in reports.values()),
    )


def _challenges(chain: Chain, members: Collection[str]) -> Table:
    rows = [
        entry["data"] | {"link": path, "actor": entry["actor"]}
        for entry in reversed(chain.of_type("challenge_decided"))
        for path in entry["data"]["files"]
        if path.endswith(".html") and path in members
    ]
    columns = [
        Column("As of", "as_of", f.long_date),
        Column("Verdict", "verdict", f.words),
        Column("Asked by", "actor"),
    ]
    return Table("Challenges to the model", columns, rows)


def _latest(reports: list[Context]) -> Context:
    return next((each for each in reversed(reports) if each.result.status == "completed"), reports[-1])


def _evidence(reports: list[Context]) -> list[Section]:
    """On one model, from its runs in order."""
    latest = _latest(reports)
    settings, developed = to_json(latest.settings), latest.figures.development
    sources = [
        {"item": f.words(name), "value": settings[name]["source"]}
        for name in ("policies", "claims")
        if settings[name]
    ]
    return [
        Section("Model, versions and seeds", [_basis(latest)]),
        Section(
            "Data sources, reconciliation and exclusions",
            [Table("Sources", assurance.PAIR, sources), *assurance.data(latest).blocks],
        ),
        Section(
            "How targets were developed",
            [
                ultimates_table(latest.years, latest.money),
                *(factors_used(developed, latest.money) if developed else []),
            ],
        ),
        Section("Sensitivity to assumptions", [_sensitivity(latest)]),
        Section("Monitoring plan and triggers", [PLAN, _triggers(settings)]),
        Section("Results against experience", [_by_run(reports)]),
        Section(
            f"Drift evaluation as of {f.long_date(latest.result.as_of)}",
            latest.checks(
                "Checks",
                "frequency",
                "severity",
                "cost",
                "ranking",
                "mix",
                "development",
                "premium",
                "coverage",
            ),
        ),
    ]


def _basis(latest: Context) -> Table:
    basis = assurance.method(latest).blocks[0]
    assert isinstance(basis, Table)
    files = [{"item": f"Model file {name}", "value": stored} for name, stored in latest.inputs.models.items()]
    seed = {"item": "Seed", "value": "The day number of the as-of date, counted from 1 January of year 1"}
    return Table(basis.title, basis.columns, [*basis.rows, *files, seed])


def _sensitivity(latest: Context) -> Table | str:
    if all(year.share_developed == 1 for year in latest.years):
        return "No development was needed, so no development assumption bears on the results."
    names = {
        "ultimate": "Selected",
        "yearly_chain_ladder": "On yearly factors",
        "paid_ultimate": "On payments",
        "lower": "90% from",
        "upper": "to",
    }
    columns = [
        Column("Accident year", "accident_year"),
        *(Column(header, key, latest.money) for key, header in names.items()),
    ]
    return Table("Ultimates on other assumptions", columns, latest.years)


def _triggers(settings: dict[str, Any]) -> Table:
    rows = [
        {"item": f"[{section}] {name}", "value": value}
        for section in ("checks", "drift", "intervals")
        for name, value in settings[section].items()
        if value not in (None, {}, [])
    ]
    return Table("Settings", assurance.PAIR, [{"item": "approval", "value": settings["approval"]}, *rows])


def _by_run(reports: list[Context]) -> Table:
    rows = []
    for report in reports:
        back = report.figures.development and report.figures.development.look_back
        alerts = f.listed(alert_name(vars(alert)) for alert in report.result.open_alerts) or "none"
        covered = {str(target): each.overall for target, each in report.result.coverage.items()}
        rows.append(
            {
                "run": report.inputs.run_id + " (blocked)" * (report.result.status == "blocked"),
                "movement": back and back.total and back.total.movement,
                "alerts": alerts,
            }
            | covered
        )
    columns = [
        Column("Run", "run"),
        *(Column(f"Coverage of {target}", target, f.percent) for target in ("cost", "severity", "count")),
        Column("Ultimates moved since the last run by", "movement", f.whole),
        Column("Open alerts", "alerts"),
    ]
    note = "Coverage is of each run's newest accident year so far, at the book's level. A blocked run has no figures."
    return Table("Run by run", columns, rows, note)
