from stillframe._core.evidence.importers.mapped.csv_table import CsvTable as Table  # noqa  # fmt: skip  # isort: skip  # FORWARD
