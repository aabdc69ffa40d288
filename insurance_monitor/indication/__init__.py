"""What to charge: one answer a run, the walk to it, and its table of relativities."""
