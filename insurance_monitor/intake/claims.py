"""Claim rows: what they hold, and the rules they must meet."""

from datetime import date, timedelta
from typing import Literal

import polars as pl

from insurance_monitor.config.tables import ClaimSource
from insurance_monitor.errors import ConfigError, InputError
from insurance_monitor.intake.extract import Extract
from insurance_monitor.intake.outliers import LARGEST_AMOUNT, TOO_LARGE
from insurance_monitor.intake.row_validation import Reconciliation, RowValidator, is_placeholder
from insurance_monitor.tabular import values

Shape = Literal["positions", "transactions", "current", "final"]
ACCIDENT, REPORT, VALUATION = pl.col("accident_date"), pl.col("report_date"), pl.col("valuation_date")
AMOUNTS = ("incurred", "paid", "outstanding", "recovered")
# A judgement: how long after the as-of date an extract without history may have been taken.
EXTRACT_GRACE = timedelta(days=45)
NO_HISTORY = (
    "{file} has no valuation history, so its claims cannot be developed and are not taken as ultimate. Under "
    "[claims], either map claim_id and valuation_date to rows that give each claim's position over time; or set "
    'final = true if the amounts are at ultimate; or set shape = "current" to build the history from monthly runs, '
    "with a [development] pattern to use until then."
)


def has_accident_dates(extract: Extract) -> bool:
    return "accident_date" in extract and not values.holds_years(extract.raw("accident_date"))


def claim_shape(extract: Extract, needs_amounts: bool, has_pattern: bool) -> Shape:
    """How to read the rows. Amounts without a history are never silently taken as ultimate."""
    source = extract.source
    assert isinstance(source, ClaimSource)
    if needs_amounts and not ("paid" in extract and "outstanding" in extract):
        extract.require(["incurred"])
    if source.shape == "transactions":
        extract.require(["claim_id"], ["valuation_date"])
        return "transactions"
    if source.final:
        return "positions" if _is_revalued(extract) else "final"
    if not needs_amounts and ("report_date" in extract or "valuation_date" in extract):
        return "positions"
    if source.shape == "current":
        extract.require(["report_date"])
        return "current"
    if "valuation_date" in extract and _holds_history(extract):
        return "positions"
    if has_pattern:
        return "current"
    raise ConfigError(NO_HISTORY.format(file=extract.name))


def _is_revalued(extract: Extract) -> bool:
    if "claim_id" not in extract or "valuation_date" not in extract:
        return False
    valued = extract.dates("valuation_date", "end")
    samples = (
        pl.DataFrame([extract.key("claim_id", rows).hash(), valued[:rows]]).drop_nulls()
        for rows in (10_000, None)  # a size cap: the first rows usually settle it
    )
    return any(sample.n_unique() > sample["claim_id"].n_unique() for sample in samples)


def _holds_history(extract: Extract) -> bool:
    """Some claim is valued twice, or each row is a claim settled on the date it gives."""
    if _is_revalued(extract):
        return True
    valued = extract.dates("valuation_date", "end")
    if valued.n_unique() == 1:
        return False
    if "status" in extract:
        return not values.parse_status(extract.raw("status")).any()
    return "report_date" in extract and bool((extract.dates("report_date", "end") == valued).all())


def read_claims(
    extract: Extract,
    shape: Shape,
    as_of: date,
    policies: pl.DataFrame,
    with_amounts: bool,
    uncovered: pl.Series | None = None,
) -> tuple[pl.DataFrame, Reconciliation]:
    """Valid rows known by ``as_of``, each with the ``cover`` it falls on, by claim and then in time."""
    filtered_out = extract.apply_filter()
    if shape == "current":
        _refuse_hindsight(extract, known_from(extract, "positions")[0], as_of)
    known, known_by = (dates := known_from(extract, shape))[0], dates[:-1]
    later = extract.narrow((extract.dates(known, "end") <= as_of).fill_null(True))
    rows = _parsed(extract, known, with_amounts)
    validator = RowValidator(extract, rows, "incurred", known="known")

    validator.set_aside("no policy_id", pl.col("policy_id").is_null())
    for name in [column for column in rows.columns if column.startswith("unreadable ")]:
        validator.set_aside(name, pl.col(name))
    for name in ("claim_id", "accident_date", *known_by[:1], "incurred"):
        if name in rows:
            validator.set_aside(f"no {name}", pl.col(name).is_null())
    del rows
    validator.rows = validator.rows.drop("^unreadable .*$")
    validator.set_aside("accident date is a placeholder", is_placeholder("accident_date", as_of))
    if "report_date" in validator.rows:
        validator.set_aside("reported before the accident", REPORT < ACCIDENT)
    if "valuation_date" in known_by:
        validator.set_aside("valued before the accident", VALUATION < ACCIDENT)
        if "report_date" in validator.rows:
            validator.set_aside("valued before it was reported", VALUATION < REPORT)
    validator.set_aside("accident after the as-of date", ACCIDENT > as_of)
    if "claim_id" in validator.rows:
        _order_and_set_aside_repeats(validator, shape)
    if with_amounts:
        if shape == "positions" and "claim_id" in validator.rows:
            mended = ~pl.col(TOO_LARGE).last().over("claim_id") if validator.rows[TOO_LARGE].any() else False
            validator.set_aside(f"{TOO_LARGE}, since revalued", pl.col(TOO_LARGE) & mended)
        validator.set_aside(TOO_LARGE, pl.col(TOO_LARGE))
        validator.rows = validator.rows.drop(TOO_LARGE)
    if guessed := _set_aside_uninsured(validator, policies, has_accident_dates(extract), uncovered):
        extract.notes.append(
            f"{guessed:,} claims have only a year, in which their policy has several covers, so each went to the "
            "longest. Add columns to policy_id that tell the covers apart."
        )
    return validator.rows, validator.reconcile(filtered_out, later)


def known_from(extract: Extract, shape: Shape) -> list[str]:
    """The columns that can say when a row was known, best first. A row that is a claim is known once reported."""
    names = ("report_date",) if shape in ("current", "final") else ("valuation_date", "report_date")
    return [*(name for name in names if name in extract), _accident_column(extract)]


def _accident_column(extract: Extract) -> str:
    return "accident_date" if "accident_date" in extract else "accident_year"


def _refuse_hindsight(extract: Extract, column: str, as_of: date) -> None:
    latest = pl.first().quantile(0.995, "lower").cast(pl.Date)  # a judgement: a few future dates are slips
    taken = extract.dates(column, "end").drop_nulls().to_frame().select(latest).item()
    if taken and taken > as_of + EXTRACT_GRACE:
        raise InputError(
            f"{extract.name} shows claims as they stood in {taken:%B %Y} or later and has no history, so it cannot "
            f"say what was known on {as_of}. Run as of the date of the extract, or use an extract from {as_of}."
        )


def _parsed(extract: Extract, known: str, with_amounts: bool) -> pl.DataFrame:
    columns = [extract.key(name) for name in ("policy_id", "claim_id") if name in extract]
    typed = [extract.dates(_accident_column(extract))]
    typed += [extract.dates(name, "end") for name in ("report_date", "valuation_date") if name in extract]
    extract.refuse_mixed_currencies(AMOUNTS if with_amounts else ())
    typed += [extract.numbers(name) for name in AMOUNTS if name in extract and with_amounts]
    if "status" in extract:
        typed.append(_status(extract))
    columns += [*typed, *(extract.unreadable(column).alias(f"unreadable {column.name}") for column in typed)]
    for name in ("valuation_date", "recorded_at"):
        if name in extract and (time := values.time_of_day(extract.raw(name))) is not None:
            moment = pl.select(pl.lit(extract.dates(name)).dt.combine(pl.lit(time))).to_series()
            columns.append(moment.alias(f"order by {name}"))
    rows = pl.DataFrame(columns).with_columns(known=pl.col(known))
    rows = rows.rename({"accident_year": "accident_date", "status": "open"}, strict=False)
    if with_amounts and "incurred" not in rows:
        parts = pl.col("paid", "outstanding")
        rows = rows.with_columns(
            incurred=pl.when(pl.any_horizontal(parts.is_not_null())).then(pl.sum_horizontal(parts))
        )
    if "recovered" in rows:
        rows = rows.with_columns(pl.col("^(incurred|paid)$") - pl.col("recovered").fill_null(0.0))
    if with_amounts:  # zeroed until they are set aside, or they would swamp the reconciliation
        amounts = pl.col("^(incurred|paid)$")
        too_large = pl.any_horizontal(amounts.abs() > LARGEST_AMOUNT).fill_null(False)
        rows = rows.with_columns(pl.when(~too_large).then(amounts).otherwise(0.0), too_large.alias(TOO_LARGE))
    return rows.drop("outstanding", "recovered", strict=False)


def _status(extract: Extract) -> pl.Series:
    raw = extract.raw("status").cast(pl.String)
    status = values.parse_status(raw).alias("status")
    unknown = raw.filter(extract.unreadable(status))
    if len(unknown) > 0.01 * len(raw) + 5:  # a judgement: fewer are slips, and are set aside
        spellings = ", ".join(repr(word) for word in unknown.unique().sort().head(5))
        raise InputError(
            f"{extract.name}: the status {spellings} is not known. Write each as open or closed."
        )
    return status


def _order_and_set_aside_repeats(validator: RowValidator, shape: Shape) -> None:
    """One day's movements go by time stamp, then open before closed, then by amount: never by row."""
    timing = ["valuation_date", "order by valuation_date", "order by recorded_at"]
    content = ["open", "paid", "incurred", "accident_date", "report_date", "policy_id"]
    order = [name for name in ("claim_id", *timing, *content) if name in validator.rows]
    descending = [name == "open" for name in order]
    validator.reorder(validator.rows.select(pl.arg_sort_by(order, descending=descending)).to_series())
    if shape != "transactions":  # two equal payments on one day are both real
        same = [
            pl.col(name).eq_missing(pl.col(name).shift(1)) for name in order if name != "order by recorded_at"
        ]
        validator.set_aside("duplicate row", pl.all_horizontal(same))
    if "valuation_date" not in validator.rows:
        validator.set_aside(
            "another row has this claim_id", pl.col("claim_id") == pl.col("claim_id").shift(-1)
        )


def _set_aside_uninsured(
    validator: RowValidator, policies: pl.DataFrame, exact_day: bool, uncovered: pl.Series | None
) -> int:
    """A claim belongs to the cover in force on its accident date, or for most of its accident year.

    Returns how many had more than one to choose from.
    """
    rows = validator.rows
    changes = pl.any_horizontal(
        pl.col(name).ne_missing(pl.col(name).shift(1)) for name in ("policy_id", "accident_date")
    )
    starts = rows.select(changes).to_series()
    accidents = rows.select("policy_id", "accident_date").filter(starts).with_row_index("accident")
    first = ACCIDENT if exact_day else ACCIDENT.dt.truncate("1y")
    last = ACCIDENT if exact_day else pl.date(ACCIDENT.dt.year(), 12, 31)
    shared_days = pl.min_horizontal(last, "end_date") - pl.max_horizontal(first, "start_date")
    candidates = (
        policies.lazy()
        .select("policy_id", "start_date", "end_date")
        .with_row_index("cover")
        .join(accidents.lazy(), on="policy_id")
        .select("accident", "cover", days=shared_days.dt.total_days())
        .sort("accident", "days", "cover")
        .with_columns(rival=(pl.col("accident").diff() == 0) & (pl.col("days").shift(1) >= 0))
        .filter(pl.col("accident").ne_missing(pl.col("accident").shift(-1)))
        .collect()
    )
    matched = accidents.select("accident").join(candidates, on="accident", how="left", maintain_order="left")
    matched = matched[starts.cum_sum() - 1]
    validator.rows = rows.with_columns(matched["cover"], insured=matched["days"] >= 0)
    del rows
    if uncovered is not None:
        lacks_cover = pl.col("policy_id").is_in(uncovered.implode()) & ~pl.col("insured").fill_null(False)
        validator.set_aside("the policy has no such cover", lacks_cover)
    validator.set_aside("no usable policy has this policy_id", pl.col("cover").is_null())
    validator.set_aside("accident outside the policy's cover", ~pl.col("insured"))
    return int(candidates["rival"].sum())
