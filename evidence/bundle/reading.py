from stillframe._core.evidence.bundle.untrusted import InvalidBundle as Invalid  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.bundle.untrusted import read_lines as lines  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.bundle.untrusted import parse_json as loaded  # noqa  # fmt: skip  # isort: skip  # FORWARD
