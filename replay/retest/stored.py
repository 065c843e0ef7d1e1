from stillframe._core.replay.retest.store import find_retests as retests_of  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.replay.retest.store import load_reports as reports_of  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.replay.retest.store import load_scores as marks_of  # noqa  # fmt: skip  # isort: skip  # FORWARD
