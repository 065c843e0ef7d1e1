"""The author's own names, addresses and numbers, which are hidden in every bundle.

`file` reads them, and `spellings` finds the ways in which pages write them.
"""
