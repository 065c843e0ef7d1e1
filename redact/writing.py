from stillframe._core.redact.publish import Bundle as Bundle  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.redact.publish import require_empty_folder as refuse_taken  # noqa  # fmt: skip  # isort: skip  # FORWARD
