"""The built-in importers, one to a file. Each `Importer` defined here is found and tried."""
