from stillframe._core.evidence.importers.files import read_files as read_files  # fmt: skip  # isort: skip  # FORWARD
