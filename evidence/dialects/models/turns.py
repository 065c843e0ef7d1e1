from stillframe._core.evidence.dialects.models.base.parse import parse_turn as turn  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.dialects.models.base.parse import parse_base64_images as bare_images  # noqa  # fmt: skip  # isort: skip  # FORWARD
from stillframe._core.evidence.dialects.models.base.parse import parse_tools as tools  # noqa  # fmt: skip  # isort: skip  # FORWARD
