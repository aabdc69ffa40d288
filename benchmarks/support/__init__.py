"""Books, peers and timers that several benchmarks use."""
