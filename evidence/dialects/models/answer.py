from stillframe._core.evidence.dialects.models.base.response import parse_tool_call as tool_call  # noqa  # fmt: skip  # isort: skip  # FORWARD
