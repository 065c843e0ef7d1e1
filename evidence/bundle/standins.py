from stillframe._core.evidence.bundle.redacted_records import placeholder_for as stand_in  # noqa  # fmt: skip  # isort: skip  # FORWARD
