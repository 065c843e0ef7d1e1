from stillframe.tui.target import ViewTarget as Opened  # noqa  # fmt: skip  # isort: skip  # FORWARD
