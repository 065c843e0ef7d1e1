"""Replaces known secrets with holes, wherever and however they are written."""
