"""Copying runs between stores (`push` and `pull`), and downloading a bundle from a URL."""
