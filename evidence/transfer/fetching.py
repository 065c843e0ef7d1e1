from stillframe._core.evidence.transfer.download import download_folder as fetch  # noqa  # fmt: skip  # isort: skip  # FORWARD
