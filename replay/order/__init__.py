"""When a replay sends each answer and fires each timer, and which orders of requests it takes."""
