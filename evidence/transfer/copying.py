from stillframe._core.evidence.transfer.copy_runs import Copied as Copied  # fmt: skip  # isort: skip  # FORWARD
