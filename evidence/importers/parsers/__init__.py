"""What several formats share: chat messages, spans, HTTP traffic, YAML, numbers and times."""
