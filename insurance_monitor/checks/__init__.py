"""Checks on a book and its model. Each gives findings."""
