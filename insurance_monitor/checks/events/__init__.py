"""Storms, lockdowns and other spells whose accidents say nothing about next year."""
