"""Figures and searches over runs that have been read."""
