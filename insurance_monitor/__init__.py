"""A monthly monitor for insurance pricing models."""
