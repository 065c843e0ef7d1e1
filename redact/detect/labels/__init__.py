"""Finds values by the label beside them: `words.toml` has the labels, and `values` the rest."""
