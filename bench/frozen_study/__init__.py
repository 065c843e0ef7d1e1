"""How often the verdict on frozen pages is the verdict on the live site. See `__main__`."""
