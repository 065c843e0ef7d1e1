from stillframe._core.redact.capture.known_values import MASK as MASK  # fmt: skip  # isort: skip  # FORWARD
