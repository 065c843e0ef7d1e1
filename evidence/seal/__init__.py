"""Seals: salted hash trees over runs. docs/bundle-format.md gives the format and its terms.

`records` turns a run into JSON records, `tree` hashes each record, and `roots` combines those
hashes into a root. `run_seal` and `series` keep the results in the store. When a record is
published with `holes` in place of its secrets, `make_proof` and `check_proof` tie it to its hash.
"""
