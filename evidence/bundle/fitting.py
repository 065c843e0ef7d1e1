from stillframe._core.evidence.bundle.redacted_records import record_to_event as as_event  # noqa  # fmt: skip  # isort: skip  # FORWARD
