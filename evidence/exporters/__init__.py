"""Writing runs in other formats. One more is one file, and one row of `export.EXPORTERS`."""

from stillframe._core.evidence.exporters.export import EXPORTERS as EXPORTERS  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.exporters.export import export_to as export_to  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.exporters.export import export_text as exported  # noqa  # fmt: skip  # isort: skip  # FORWARD
