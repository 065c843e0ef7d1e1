from stillframe._core.evidence.store.writer import CompleteRun as WholeRun  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.store.writer import RunBatch as Batch  # noqa  # fmt: skip  # isort: skip  # FORWARD
