"""An index of the steps of a run, by which any one opens without those before it."""
