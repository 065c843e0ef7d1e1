from stillframe._core.evidence.importers.formats.inspect_ai import score_value as score_value  # fmt: skip  # noqa  # isort: skip  # FORWARD
