"""Files in a project's own shape (JSON, CSV or text), read through a TOML map."""
