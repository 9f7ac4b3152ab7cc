"""Translations of a fitted model for other runtimes."""
