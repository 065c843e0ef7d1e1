"""Matching an agent's requests to a recording. No sockets or timers here. See docs/matcher.md."""
