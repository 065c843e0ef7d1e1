"""A replay in which some taps are live. What comes of it is a new run."""
