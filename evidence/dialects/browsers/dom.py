from stillframe._core.evidence.dialects.browsers.cdp.snapshots import snapshot_from_nodes as from_nodes  # noqa  # fmt: skip  # isort: skip  # FORWARD
