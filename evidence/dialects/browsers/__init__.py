"""Browser dialects."""
