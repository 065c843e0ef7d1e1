"""Results as the commands print them, as text and as JSON."""
