"""The expectations that a month's data must meet: ours, from its history, and the user's own."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from insurance_monitor.config.book import BookSettings
from insurance_monitor.config.section import suggest
from insurance_monitor.config.tables import ClaimSource, PolicySource
from insurance_monitor.errors import ConfigError
from insurance_monitor.experience import PREDICTIONS
from insurance_monitor.intake.claims import AMOUNTS
from insurance_monitor.intake.expectations import Rule
from insurance_monitor.intake.profile import COMPARABLE_ROWS, Profile
from insurance_monitor.intake.pull import book_sources
from insurance_monitor.intake.restatement import FEW_ROWS, UNIT_CHANGE
from insurance_monitor.intake.row_validation import ROWS_OF, Reconciliation
from insurance_monitor.locations import Location, locate

RELOAD = "Check the extract and load it again. If the {period} really was like this, add it to [checks.accepted_months]."
BETWEEN, ROW_COUNT = "expect_column_values_to_be_between", "expect_table_row_count_to_be_between"
# Every threshold in this module is a judgement, set wide so that a broken extract trips it and a bad month does not.


def build_suite(
    profile: Profile, book: BookSettings, folder: Location
) -> tuple[dict[str, pl.DataFrame], list[Rule]]:
    """The frames to validate, which are the period's new rows and two small profiles, and their rules."""
    rules: list[Rule] = []
    for reconciliation in profile.pull.reconciliations:
        own = profile.of(reconciliation.table)
        rules += _set_aside(own, reconciliation, book.checks.max_set_aside)
        rules += _volume(own, reconciliation)
    rules += _claim_gaps(profile)
    rules += _scales(profile.of("policies"), "policies", [*PREDICTIONS, "premium"])
    rules += _scales(profile, "claims", ["incurred"])
    load = {rule.check: rule.observed for rule in rules if rule.frame == "load"}
    frames = {"load": pl.DataFrame([load]), "features": profile.of("policies").features()}
    rules += _features(profile.of("policies").period) if frames["features"].height else []
    for table, source in book_sources(book).items():
        frames[table] = _as_users_know_it(profile.of(table), table, source)
        rules += _users_own(table, own_expectations(source, folder), frames[table].schema)
    # A year's policies stay the newest all year, and need accepting only once.
    first, last = (f"{end:%Y-%m}" for end in (date(profile.ends[-1].year, 1, 1), profile.ends[-1]))
    if profile.of("policies").period != profile.period and any(
        first <= month < last for month in book.checks.accepted_months
    ):
        rules = [replace(rule, blocks=False) if rule.frame == "policies" else rule for rule in rules]
    return frames, rules


def _at_most(column: str, limit: float) -> dict[str, Any]:
    return {"type": BETWEEN, "column": column, "max_value": limit}


def _limit(
    check: str, observed: float, limit: float, passed: str, failed: str, action: str, **options: Any
) -> Rule:
    """A rule on one figure of the whole load."""
    return Rule(check, "load", _at_most(check, limit), passed, failed, action, observed=observed, **options)


def _set_aside(profile: Profile, account: Reconciliation, limit: float) -> Iterator[Rule]:
    table, aside = account.table, account.set_aside
    recent = aside.filter(pl.col("known") > profile.ends[-2]).height
    reasons = "; ".join(f"{reason['reason']}: {reason['rows']:,}" for reason in account.reasons()[:4])
    action = "List the rows with `check --set-aside FILE`, mend them at the source, or raise [checks] max_set_aside."
    tally = f"{aside.height:,} of {account.read:,} {ROWS_OF[table]} were set aside"
    tally += f" ({reasons})" if reasons else ""
    share, failed = aside.height / max(account.read, 1), f"{tally}: over the limit of {limit:.1%}."
    yield _limit(f"{table}_set_aside", share, limit, f"{tally}.", failed, action, acceptable=False)

    share = recent / (recent + profile.new_rows[table].height) if recent >= FEW_ROWS else 0.0
    tally = f"{recent:,} of this {profile.period}'s {ROWS_OF[table]} were set aside"
    failed = f"{tally}, which is {share:.0%} of them."
    yield _limit(f"{table}_newly_set_aside", share, 3 * limit, f"{tally}.", failed, action)

    if account.amount_read:
        amount = float(aside["amount"].abs().sum())
        share = amount / (amount + abs(account.amount_used))
        tally = f"The {ROWS_OF[table]} set aside hold {share:.2%} of the {account.measure}."
        failed = f"{tally} The results leave it out."
        yield _limit(f"{table}_amount_set_aside", share, limit, tally, failed, action, blocks=False)

    if account.premium and account.premium["read"] > 0:
        share = abs(account.premium["set_aside"]) / account.premium["read"]
        tally = f"The {ROWS_OF[table]} set aside hold {share:.2%} of the premium."
        failed = f"{tally} The loss ratios leave it out."
        yield _limit("premium_set_aside", share, limit, tally, failed, action, blocks=False)


def _volume(profile: Profile, account: Reconciliation) -> Iterator[Rule]:
    table, period = account.table, profile.period
    rows, usual, fewest = profile.new_rows[table].height, profile.usual(table), profile.fewest_rows(table)
    if not fewest:
        return
    # A book in run-off writes nothing. If its policies were only left out, their claims are set aside.
    run_off = table == "policies" and not rows
    tally = f"This {period} has {rows:,} new {ROWS_OF[table]}, where about {usual:,.0f} are usual"
    failed = f"{tally}. {'The book may be closed to new business' if run_off else 'The extract looks part-loaded'}."
    expectation, action = {"type": ROW_COUNT, "min_value": fewest}, RELOAD.format(period=period)
    yield Rule(f"{table}_volume", table, expectation, f"{tally}.", failed, action, blocks=not run_off)
    if rows > 1.8 * usual:
        expectation = {"type": ROW_COUNT, "max_value": int(1.5 * profile.volumes[table][:-1].max())}
        action = "Check that no rows were loaded twice."
        yield Rule(f"{table}_surge", table, expectation, f"{tally}.", f"{tally}.", action, blocks=False)


def _claim_gaps(profile: Profile) -> Iterator[Rule]:
    reload = RELOAD.format(period=profile.period)
    if silence := profile.silence():
        tally = f"The last claim row is {silence[0]} days before the as-of date."
        failed = f"{tally} The claims extract seems to end early."
        yield _limit("claims_recency", *silence, tally, failed, reload)
    recent, usual = profile.recent_accidents()
    if usual >= COMPARABLE_ROWS:
        tally = f"The last year's accidents have {recent:,} claims, where earlier years suggest {usual:,.0f}."
        failed = f"{tally} The claims extract seems to be cut short."
        yield _limit("recent_accidents", 1 - recent / usual, 0.75, tally, failed, reload)
    if (missing := profile.claims_missing_at_start()) > 1:
        failed = (
            f"The claims extract lacks the first years of cover, which should have had about {missing:,.0f}."
        )
        passed, action = "Claims and policies begin together.", "Extract both tables for the same years."
        yield _limit("claims_start", missing, 50, passed, failed, action, acceptable=False)
    for table in profile.volumes:
        if gaps := profile.of(table).empty_periods(table):
            failed = f"There are no {ROWS_OF[table]} for {', '.join(gaps)}."
            yield _limit(
                f"{table}_gaps", len(gaps), 0, "", failed, "Check that no file is missing.", blocks=False
            )


def _scales(profile: Profile, table: str, columns: Sequence[str]) -> Iterator[Rule]:
    for column in columns:
        new, earlier = profile.new_rows[table], profile.earlier_rows[table]
        if column not in new or min(new.height, earlier.height) < COMPARABLE_ROWS:
            continue
        lowest, usual, highest = (float(earlier[column].quantile(q) or 0) for q in (0.3, 0.5, 0.7))
        if lowest > 0:
            name = f"predicted {column}" if column in PREDICTIONS else column
            tally = f"The new rows' median {name} is {new[column].quantile(0.5):,.6g}, against {usual:,.6g} before."
            bounds = {"min_value": lowest / UNIT_CHANGE, "max_value": highest * UNIT_CHANGE}
            expectation = {"type": "expect_column_median_to_be_between", "column": name} | bounds
            failed, action = f"{tally} Its units seem to have changed.", RELOAD.format(period=profile.period)
            yield Rule(f"{column}_scale", table, expectation, tally, failed, action)


def _features(period: str) -> Iterator[Rule]:
    action = "Check how the extract fills them."
    passed = "No feature is missing more often than before."
    failed = "Always missing, or far more often than before:"
    yield Rule("feature_nulls", "features", _at_most("missing", 0.15), passed, failed, action, blocks=False)
    passed = "Features stay within their past ranges."
    failed = f"Outside their past range in much of this {period}:"
    yield Rule("feature_ranges", "features", _at_most("outside", 0.2), passed, failed, action, blocks=False)


def _as_users_know_it(profile: Profile, table: str, source: PolicySource | ClaimSource) -> pl.DataFrame:
    """The new rows as written under the user's own headers, and as read under any other standard name."""
    rows = profile.new_rows[table]
    if "open" in rows:
        rows = rows.with_columns(
            status=pl.col("open").replace_strict({True: "open", False: "closed"}, default=None)
        )
    names = {name: name for name in (*type(source.columns).model_fields, "accident_date")}
    names |= {f"predicted {name}": name for name in PREDICTIONS}
    columns = {shown: rows[name] for shown, name in names.items() if name in rows}
    if table in profile.pull.as_written:
        extract, valid = profile.pull.as_written[table]
        # Claims that only a policy's count shows come last, and were never written.
        index = valid.filter(pl.col("known") > profile.ends[-2])["index"]
        index = index.extend_constant(None, rows.height - len(index))
        for name, headers in extract.headers.items():
            read_as = rows.schema.get(
                name, pl.Date() if name.endswith(("year", "_date", "_at")) else pl.String()
            )
            read_as = pl.Float64() if name in (*AMOUNTS, "exposure") else read_as
            for part, header in enumerate(headers):
                if header not in columns or not name.startswith("filter:"):
                    columns[header] = extract.as_written(name, read_as, part).gather(index)
    return pl.DataFrame([column.alias(shown) for shown, column in columns.items()])


def own_expectations(source: PolicySource | ClaimSource, folder: Location) -> list[dict[str, Any]]:
    """Those in the book file, then those of a suite saved by Great Expectations."""
    if not source.suite:
        return source.expectations
    try:
        saved = json.loads(locate(source.suite, folder).read_text(encoding="utf-8-sig"))["expectations"]
        listed = [
            {"type": each["type"], "severity": each.get("severity", "critical"), **each["kwargs"]}
            for each in saved
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ConfigError(
            f"{source.suite} is not a Great Expectations suite in JSON ({error!r}). Check `suite`."
        ) from None
    return source.expectations + listed


def _as_moment(setting: Any, zone: str | None) -> Any:
    """pandas holds dates as time stamps, and will not compare them with a date."""
    if isinstance(setting, list):
        return [_as_moment(each, zone) for each in setting]
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", str(setting)):
        return setting
    with suppress(ValueError):
        return datetime.fromisoformat(str(setting)).replace(tzinfo=ZoneInfo(zone) if zone else None)
    return setting


def _users_own(table: str, expectations: list[dict[str, Any]], columns: pl.Schema) -> Iterator[Rule]:
    for number, expectation in enumerate(expectations, start=1):
        column = expectation.get("column")
        if column is not None and column not in columns:
            raise ConfigError(
                f"Expectation {number} of [{table}] names '{column}', which is not read. "
                + suggest(str(column), list(columns))
            )
        if column is not None and columns[column].is_temporal():
            zone = getattr(columns[column], "time_zone", None)
            expectation = {name: _as_moment(value, zone) for name, value in expectation.items()}
        subject = f"Your {expectation.get('type')} on {column or table}"
        blocks = expectation.get("severity", "critical") == "critical"
        passed, failed = f"{subject} is met.", f"{subject} is not met:"
        yield Rule(
            f"{table}_expectation_{number}", table, expectation, passed, failed, "Check the data.", blocks
        )
