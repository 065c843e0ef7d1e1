"""Replaying and comparing runs. Start with run.py; docs/matcher.md explains the matching."""
