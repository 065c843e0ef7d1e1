"""The command line. It parses, calls the Python API and prints."""
