"""Plumbing that knows nothing of runs: errors, limits, text, JSON, HTTP and parallel work."""
