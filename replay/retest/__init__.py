"""Putting recorded prompts to other models. docs/retest.md says what is scored, and how."""
