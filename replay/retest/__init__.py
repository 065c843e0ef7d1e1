"""Retesting: sending recorded prompts to other models. docs/scoring.md says what is scored.

`runner` reads the `cases` of each run. The `question` of each, if it is `askable`, becomes a
`request`, which the `scheduler` sends through the `client` to each `model_config`.
The answers wait in a `cache` until they get a `score`, which is added to the
`report` and written to the `store`. `table` writes a report to files.
"""
