"""Capturing the pages that Chromium loads, through a DevTools client beside the agent's."""
