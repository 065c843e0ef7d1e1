"""Live replay: some taps are live, and the result is a new run. Start with run.py."""
