from stillframe._core.evidence.dialects.page.markup import element as element  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.dialects.page.markup import accessible as accessible  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.dialects.page.markup import selected as selected  # fmt: skip  # isort: skip  # FORWARD
