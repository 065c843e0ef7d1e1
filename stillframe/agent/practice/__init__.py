"""Only a command. The practice sites themselves are in `stillframe.experiments.sites`."""

from stillframe.experiments.sites import BOOKS as BOOKS  # fmt: skip  # isort: skip  # FORWARD
from stillframe.experiments.sites import CHECKS as CHECKS  # fmt: skip  # isort: skip  # FORWARD
from stillframe.experiments.sites import TASK as TASK  # fmt: skip  # isort: skip  # FORWARD
from stillframe.experiments.sites import checks_for as checks_for  # fmt: skip  # isort: skip  # FORWARD
from stillframe.experiments.sites import task_for as task_for  # fmt: skip  # isort: skip  # FORWARD
