"""`retest --finish`: each model does each task to its end, in a live replay on frozen pages."""
