"""Seals: salted hash trees over runs. docs/bundle-format.md gives the format."""
