"""What runs inside the agent's own processes. It uses the standard library, and nothing of ours.

The agent's Python may be older than ours, and its folder may hold modules named like the
standard ones, so these files import as little as they can. recorder/hooks.py is their other end.
"""
