"""What an agent draws at random, and which of it crosses a tap. See docs/matcher.md."""
