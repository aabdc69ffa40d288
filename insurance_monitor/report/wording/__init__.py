"""The sentences in which the statistics' verdicts are given."""
