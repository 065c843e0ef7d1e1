"""What the checks share: the pages seen, and what the agent chose, sent and reported."""
