"""Comparing what came of a replay with the recording: its output and its checks."""
