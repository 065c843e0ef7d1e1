"""The public types for plug-ins: one module for each entry point group. See docs/plugins.md."""
