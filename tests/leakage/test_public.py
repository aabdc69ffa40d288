from dataclasses import replace

import pytest

from insurance_monitor.checks.leakage import check_outcomes
from tests.leakage.public import fremtpl2, lgpif, pg16, year_before_the_last
from tests.needs import needs_data


@needs_data
@pytest.mark.parametrize("load", [lgpif, pg16, fremtpl2])
def test_each_outcome_column_blocks_alone_and_the_honest_ones_pass(load):
    book, outcomes = load()

    def flagged(features):
        findings = check_outcomes(replace(book, features=features), year_before_the_last(book))
        return [(each.status, list(each.figures["features"])) for each in findings if each.status != "pass"]

    assert flagged(book.features.drop(outcomes)) == []
    for name in outcomes:
        assert flagged(book.features.drop(outcomes - {name})) == [("fail", [name])]
