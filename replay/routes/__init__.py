"""Browsers of our own on a site: to explore the live one, and to check or serve the frozen one."""
