"""One file a command, named after it, with a function `command`."""
