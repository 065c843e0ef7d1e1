from stillframe._core.evidence.dialects.page.state import Page as Page  # fmt: skip  # isort: skip  # FORWARD
