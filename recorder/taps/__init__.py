"""Taps: the local endpoints between the agent and its services. See docs/relay.md."""

from stillframe._core.recorder.taps.config import named_tap as named_tap  # FORWARD
