"""Auditing: what a run's record supports, and what it does not. See docs/audit.md.

A new check is one file in `checks/`. What several checks need to know of a run is in `context/`.
"""
