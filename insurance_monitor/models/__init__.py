"""The pricing models that a book names, and their predictions."""
