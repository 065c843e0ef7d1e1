"""Writing runs in other formats. One more is one file, and one row of `export.EXPORTERS`."""
