"""The typed, versioned documents that a run stores: what it was given, and what it found."""
