"""One widget a file. None of them reads markup, so recorded text stays text."""
