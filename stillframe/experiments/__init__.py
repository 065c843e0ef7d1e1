"""Experiments: the reference agent on the practice sites, judged by what the sites know."""
