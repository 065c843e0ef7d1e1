"""Taps: the local endpoints between the agent and its services. See docs/relay.md."""
