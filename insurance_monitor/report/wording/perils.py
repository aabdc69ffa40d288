"""A total's change, and what it lacks, in words."""

from insurance_monitor.report import formats as f
from insurance_monitor.results.inputs import Unassigned
from insurance_monitor.results.perils import Total


def total_change(total: Total) -> str:
    if total.change is None:
        return ""
    parts = f.listed(f"{each.peril} {f.signed(100 * each.part, '.1f')}" for each in total.shares)
    without = f", without {f.listed(total.missing)}," * bool(total.missing)
    return (
        f"The indicated change in total cost{without} is {f.signed(total.change, '.1%')}. "
        f"The perils' parts in it, in percentage points, are: {parts}."
    )


def unassigned(claims: Unassigned, currency: str) -> str:
    amount = "" if claims.incurred is None else f", with {f.money(currency)(claims.incurred)} incurred,"
    return (
        f"{claims.claims:,} claims{amount} belong to no peril and are in no figure. Their commonest values are: "
        f"{f.listed(claims.values)}. If they should count, add those to a peril's claims.filter."
    )
