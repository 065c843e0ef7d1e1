"""The reference agent. It is recorded through taps like anyone's, and uses only the public API."""
