"""What all model dialects share. A new API needs no change here."""
