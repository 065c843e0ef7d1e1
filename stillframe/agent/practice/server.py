from stillframe.experiments.sites.server import json_response as as_json  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe.experiments.sites.server import serve as serve  # fmt: skip  # isort: skip  # FORWARD
