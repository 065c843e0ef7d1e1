"""Publishing pictures: finding what to cover in them, and writing their files."""
