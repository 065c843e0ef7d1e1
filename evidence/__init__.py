"""What a run is, how it is stored, and what can be read from it."""
