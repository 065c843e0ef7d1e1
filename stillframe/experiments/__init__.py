"""Experiments: the reference agent on the practice sites, checked against the sites' own data."""
