"""What the browser dialects share about a page: its state, elements, keys and scripts."""
