"""Browser protocols. Each module or package here defines a BrowserDialect, and is found by that.

The recorder imports them all as it starts. So a package keeps its dialect in `__init__.py`, and
imports its reader only when a run is read.
"""
