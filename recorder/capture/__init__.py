"""Capture with no flag: each connection and service gets a tap. See docs/capture.md."""
