from stillframe.experiments.sites.tasks import TASK as TASK  # fmt: skip  # isort: skip  # FORWARD
from stillframe.experiments.sites.tasks import CHECKS as CHECKS  # fmt: skip  # isort: skip  # FORWARD
