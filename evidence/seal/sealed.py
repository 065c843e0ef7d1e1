from stillframe._core.evidence.seal.run_seal import RunSeal as RunSeal  # fmt: skip  # isort: skip  # FORWARD
