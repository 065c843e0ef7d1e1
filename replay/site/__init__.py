"""Reading more of a live site than an agent did, without ever writing to it."""
