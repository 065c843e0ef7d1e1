"""Recording an agent. Start with recording.py; docs/relay.md explains how traffic flows."""
