"""Finds the values in a run that must not be published."""
