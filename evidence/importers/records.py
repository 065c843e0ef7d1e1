from stillframe._core.evidence.importers.input_file import InputFile as Input  # noqa  # fmt: skip  # isort: skip  # FORWARD
