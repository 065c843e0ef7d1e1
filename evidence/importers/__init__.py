"""Reading other tools' files as runs. docs/import.md lists the formats.

A new format is one file in `formats/` that defines an `Importer`. A file of no known format is
read through a map, by `mapped/`. `folders/` finds the runs of a folder.
`files.py` is the way in.
"""
