"""Keeping secrets out of what is stored and published."""
