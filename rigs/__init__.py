"""Books, servers and faults that both the tests and the benchmarks set up. Nothing here imports pytest."""
