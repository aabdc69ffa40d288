"""An indication's factors as the rows of a table of relativities."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date
from itertools import product

import polars as pl

from insurance_monitor.arrays import Flags
from insurance_monitor.checks.drift.results import Condition
from insurance_monitor.features import Kind
from insurance_monitor.indication.results import Factor, Indication
from insurance_monitor.models.bands import read_bands
from insurance_monitor.models.inputs import feature_column
from insurance_monitor.models.rating_factor import MISSING, OTHER
from insurance_monitor.models.relativities import BASE, Relativity, RelativityTable

# The fitted measures that each prediction is the product of.
PARTS_OF = {"frequency": ("frequency",), "severity": ("severity",), "cost": ("frequency", "severity", "cost")}


def rows_for(measure: str, factors: Iterable[Factor]) -> list[Relativity]:
    """The change to that prediction. A policy that no row names takes only the base."""
    merged: dict[tuple[Condition, ...], float] = {(): 1.0}
    for each in factors:
        if each.measure in PARTS_OF[measure]:
            merged[each.conditions] = round(merged.get(each.conditions, 1.0) * each.relativity, 6)
    base, moved = merged.pop(()), {conditions: factor for conditions, factor in merged.items() if factor != 1}
    rows = [Relativity(*cell, factor) for conditions, factor in moved.items() for cell in _cells(conditions)]
    # A table that does not say what the other levels take is warned of when it is loaded.
    alone = {each[0].feature for each in moved if len(each) == 1}
    unsaid = alone - {row.feature for row in rows if row.level.lower() == OTHER}
    return [Relativity(BASE, "", base), *rows, *(Relativity(name, OTHER, 1.0) for name in sorted(unsaid))]


def table_files(indication: Indication, parts: Iterable[str], as_of: date) -> dict[str, str]:
    """The name of a table for cost, and of one for each of the model's ``parts``, where they are to change."""
    return {
        measure: f"advice-{as_of}-{measure}.csv"
        for measure in dict.fromkeys([*parts, indication.measure])
        if any(each.measure in PARTS_OF[measure] for each in indication.factors)
    }


def features_rated(segments: Iterable[Iterable[Condition]]) -> dict[str, Kind]:
    """The columns that the segments need, to be read as the run read them."""
    conditions = (each for segment in segments for each in segment)
    return {
        each.feature: "number" if each.members and each.members.levels is None else "text"
        for each in conditions
    }


def covers_in(conditions: Collection[Condition], features: pl.DataFrame) -> Flags:
    """Under plain names, since a header and a level that both hold a star would read as an interaction."""
    plain = [replace(each, feature=f"f{n}") for n, each in enumerate(conditions)]
    columns = {f"f{n}": feature_column(features, each.feature) for n, each in enumerate(conditions)}
    table = RelativityTable("The advice", [(*cell, 2.0) for cell in _cells(plain)])
    return table.predict(features.select(**columns) if columns else features) > 1


def _cells(conditions: Collection[Condition]) -> list[tuple[str, str]]:
    """The feature and level of each row that a segment takes."""
    feature = ":".join(each.feature for each in conditions)
    return [(feature, ":".join(levels)) for levels in product(*map(_levels, conditions))]


def _levels(condition: Condition) -> list[str]:
    members = condition.members
    assert members, "only a segment whose members are known is rated"
    levels = list(members.levels or ())
    if members.least is not None:
        is_band = read_bands([condition.label], ".")
        levels = [condition.label if is_band else f"{members.least:.9g} to {members.most:.9g}"]
    return levels + [MISSING] * members.missing
