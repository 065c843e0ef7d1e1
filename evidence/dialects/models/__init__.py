"""Model APIs, one module each. To add one, add a file here that defines a `ModelDialect`."""
