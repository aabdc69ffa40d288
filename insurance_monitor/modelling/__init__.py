"""CatBoost pricing models: reading them, fitting them, and challenging them."""
