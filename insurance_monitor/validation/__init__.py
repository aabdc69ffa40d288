"""Walk-forward validation: splits that respect time and claims development."""
