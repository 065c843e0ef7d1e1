"""Runs on their way from one store to another, and bundles from a URL."""
