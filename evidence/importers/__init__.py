"""Reading other people's files as runs. docs/import.md gives the formats and the map files."""
