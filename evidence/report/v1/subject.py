from stillframe._core.evidence.report.v1.data import ReportData as Subject  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.report.v1.data import ReportFinding as Found  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.report.v1.data import ReportRun as Shown  # noqa  # fmt: skip  # isort: skip  # FORWARD
