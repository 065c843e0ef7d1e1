"""Which texts of a page a person can see. The parsers are slow to import, so import on demand."""
