from stillframe._core.replay.retest.why import Needed as Needed  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.replay.retest.why import Why as Why  # fmt: skip  # isort: skip  # FORWARD
