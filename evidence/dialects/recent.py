from stillframe._core.evidence.base.bounded_dict import Recent as Recent  # fmt: skip  # isort: skip  # FORWARD
