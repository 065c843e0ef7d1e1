"""Reading and verifying bundles. docs/bundle-format.md gives the format."""
