"""Replay: matching requests to a recording, serving it, and comparing runs."""
