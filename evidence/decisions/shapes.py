from stillframe._core.evidence.decisions.action_syntax import verb_of as verb_of  # fmt: skip  # isort: skip  # FORWARD
