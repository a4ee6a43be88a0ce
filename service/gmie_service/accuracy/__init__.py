"""Measuring versions, and reporting how good they are."""
