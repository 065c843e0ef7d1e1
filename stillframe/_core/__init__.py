"""The private packages: symbolic links to the repository's four top-level source folders.

Their names are common ones. Importing them from here keeps them out of the way of a user's own
`evidence/` or `replay.py`. A wheel or an sdist holds the files themselves, and no links.
"""
