"""Record a browser agent, and replay it with no model and no browser."""

from stillframe._marks import check, note

__all__ = ["check", "note"]
