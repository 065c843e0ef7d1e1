"""Asks the model what to do: the prompt, the HTTP client, and the parsing of its response."""
