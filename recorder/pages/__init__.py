"""What Chromium loads, seen through a DevTools client of our own beside the agent's."""
