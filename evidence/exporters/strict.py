from stillframe._core.evidence.exporters.strict_json import dumps as dumps  # fmt: skip  # isort: skip  # FORWARD
