"""Our own look at the page: the element that a command acts on, and a still at each prompt."""
