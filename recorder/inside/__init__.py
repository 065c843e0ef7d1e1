"""The code that runs inside the agent's own processes. It uses only the standard library.

These files are found by their path, through PYTHONPATH and NODE_OPTIONS. The agent's Python may
be older than ours, and its folder may hold modules named like the standard ones, so they import
as little as they can. recorder/process/hooks.py is their other end, and lists the shared files.
"""
