"""The viewer's widgets, one to a file. None of them parses markup, so recorded text stays text."""
