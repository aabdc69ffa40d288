"""What a total lacks, in words."""

from insurance_monitor.report import formats as f
from insurance_monitor.results.inputs import Unassigned


def unassigned(claims: Unassigned, currency: str) -> str:
    amount = "" if claims.incurred is None else f", with {f.money(currency)(claims.incurred)} incurred,"
    return (
        f"{claims.claims:,} claims{amount} belong to no peril and are in no figure. Their commonest values are: "
        f"{f.listed(claims.values)}. If they should count, add those to a peril's claims.filter."
    )
