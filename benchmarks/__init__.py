"""Each module here is a benchmark, with one function `run(smoke)` that returns tables. See docs/benchmarks.md."""
