"""Guesses what the columns of unfamiliar extracts are."""

import re
from itertools import combinations

import polars as pl

from insurance_monitor.tabular.files import header_key
from insurance_monitor.tabular.values import is_blank, parse_keys, parse_numbers

# Matched against whole headers, without case or punctuation. An earlier pattern wins.
_DATE = "(date|dt|day|on)?"
_ACCIDENT = r"(acc(ident)?|loss|incident|occ(ur+(ed|[ae]nce)?)?|event)"
POLICY_KEY = [r"policyid", r"pol(icy)?(id|no|num|number|nbr|ref|key)?|idpol(icy)?|contract(id|no|number)?"]
POLICY_PATTERNS = {
    "start_date": [
        rf"(cover|policy|term)?(start|begin|incept(ion)?|effective|eff|from){_DATE}|(date|valid)(from|start)"
    ],
    "end_date": [rf"(cover|policy|term)?(end|expiry|expiration|exp|to){_DATE}|(date|valid)(to|end)"],
    "year": [r"(policy|calendar|accident|exposure)?(year|yr)"],
    "exposure": [r"(earned)?expo(sure)?(years)?|duration|policyyears"],
}
CLAIM_PATTERNS = {
    "claim_id": [r"(claim|clm)(id|no|num|number|nbr|ref|key)|idclaim"],
    "accident_date": [
        rf"(claim|loss)?{_ACCIDENT}(date|dt|day|on|at)(time)?|(date|dt)(of)?{_ACCIDENT}|dol|occurred",
        r"claim(date|dt|day|on)",
    ],
    "accident_year": [rf"{_ACCIDENT}(year|yr)|(year|yr)(of)?{_ACCIDENT}|ay", r"year|yr"],
    "report_date": [
        rf"(report(ed)?|rep|rpt|notif(y|ied|ication)?|advised){_DATE.rstrip('?')}|date(reported|notified)"
    ],
    "valuation_date": [
        rf"(valuation|val|evaluation|eval|asat|asof|snapshot|(last)?trans(action)?|movement){_DATE}"
    ],
    "incurred": [
        r"(total|gross)?incurred(loss|amount|cost)?",
        r"(claim|loss)(amount|charge|cost|size)?|amount|cost|ultimate",
    ],
    "paid": [r"(total|gross|amount)?paid(loss|amount|todate)?|payments?"],
    "outstanding": [r"(outstanding|os|case)(reserve|estimate|amount)?|reserve"],
    "status": [r"(claim)?(status|state)"],
}
PREDICTION_PATTERNS = {
    target: [
        rf"(pred(icted|iction)?|expected|exp|model(led)?|fitted)({word})|({word})(pred(icted|iction)?|hat|model)"
    ]
    for target, word in (
        ("frequency", "freq(uency)?"),
        ("severity", "sev(erity)?"),
        ("cost", "cost|loss(cost)?|(pure|risk)premium"),
    )
}
OUTCOME = re.compile(
    r"(ln|log)?y(avg)?|freq(uency)?|target|severity|(n|nb|num|numberof|has)?(claims?|loss(es)?|clm)(nb|n|no|num|count|cnt|amount|cost|ratio|flag|ind)?|.*incurred.*|paid.*"
)
CLAIM_COUNT = (
    r"(claims?|clms?|loss)(nb|n|no|num|count|cnt)|(nb?|num|no|number)(of)?(claims?|clms?|losses)|claims|freq"
)
# What was charged follows from the model, so it is no rating factor.
PREMIUM = re.compile(
    r"prem(?!is|ier)|^[gn][we]p|[gn][we]p$|commission|(technical|quoted?|street|renewal)price"
)
WRITTEN_PREMIUM = [r"(total|gross|annual|written|policy)*prem(ium)?(tot(al)?|amount|written)?|gwp|wp"]
MOST_LEVELS = 1_000


def match_headers(headers: list[str], patterns: dict[str, list[str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, alternatives in patterns.items():
        free = [header for header in headers if header not in found.values()]
        matches = [
            h
            for pattern in (header_key(name), *alternatives)
            for h in free
            if re.fullmatch(pattern, header_key(h))
        ]
        if matches and not (
            name in PREDICTION_PATTERNS and header_key(matches[0]) == name and len(matches) == 1
        ):
            found[name] = matches[-1] if name in PREDICTION_PATTERNS else matches[0]
    return found


def claim_count(policies: pl.DataFrame) -> str | None:
    """The column that counts each policy's claims."""
    whole = [
        column.name
        for column in policies
        if re.fullmatch(CLAIM_COUNT, header_key(column.name)) and (parse_numbers(column, ".") % 1 == 0).all()
    ]
    return whole[0] if whole else None


def join_key(policies: pl.DataFrame, claims: pl.DataFrame, period: list[str]) -> tuple[list[str], list[str]]:
    """The policy id in each table, with the shared columns that it takes to tell one period's rows apart."""
    left, right = (match_headers(table.columns, {"id": POLICY_KEY}).get("id") for table in (policies, claims))
    in_claims = {header_key(name): name for name in claims.columns}
    shared = [name for name in policies.columns if header_key(name) in in_claims and name != left]
    if not (left and right) and shared:
        left = max(shared, key=lambda name: policies[name].n_unique())
        right = in_claims[header_key(left)]
    if not (left and right):
        return [], []
    for extra in (list(more) for size in range(4) for more in combinations(shared[:8], size)):
        if policies.n_unique({left, *extra, *period}) >= 0.999 * policies.height:
            return [left, *extra], [right, *(in_claims[header_key(name)] for name in extra)]
    return [left], [right]


def why_no_feature(column: pl.Series, claimed: pl.Series | None) -> str | None:
    """Why a column should not be a feature, if it should not."""
    distinct = column.n_unique()
    if OUTCOME.fullmatch(header_key(column.name)) or (
        claimed is not None and _tells_claimants(column, claimed)
    ):
        return "looks like an outcome"
    if distinct == 1:
        return "never varies"
    if column.dtype.is_temporal() or header_key(column.name).endswith("date"):
        return "is a date"
    sample = column.head(1_000)
    is_text = parse_numbers(sample, ".").count() < 0.9 * int((~is_blank(sample)).sum())
    if not is_text and distinct > 2 and PREMIUM.search(header_key(column.name)):
        return "looks like a premium"
    if distinct > MOST_LEVELS and (is_text or header_key(column.name).endswith("id")):
        return "looks like an identifier"
    return None


def has_claims(policies: pl.DataFrame, claims: pl.DataFrame, left: list[str], right: list[str]) -> pl.Series:
    def key(table: pl.DataFrame, names: list[str]) -> pl.Series:
        return pl.select(
            pl.concat_str([parse_keys(table[name]) for name in names], separator="|")
        ).to_series()

    return key(policies, left).is_in(key(claims, right).implode()).fill_null(False)


def _tells_claimants(column: pl.Series, claimed: pl.Series) -> bool:
    """One value marks the policies without claims, and those with claims seldom have it."""
    if min(claimed.sum(), (~claimed).sum()) < 20:
        return False
    usual = column.eq_missing(column.filter(~claimed).mode().sort()[0])
    return bool(
        usual.filter(~claimed).to_numpy().mean() > 0.95 and usual.filter(claimed).to_numpy().mean() < 0.5
    )
