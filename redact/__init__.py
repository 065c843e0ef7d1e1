"""Keeps secrets out of what is stored and published. See docs/publish.md.

`capture/` masks credentials while recording. To publish, `detect/` finds the secrets in a run,
`apply/` puts holes in their place, and `leak_scan` searches the finished bundle once more.
"""
