"""Checking, reading, exporting and pruning the audit trail."""
