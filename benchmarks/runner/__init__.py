"""Finds and runs benchmarks, keeps their results, and writes those into the manual."""
