"""The viewer's screens and dialogs, one to a file.

`base`, `text`, `table` and `run_table` hold base classes. A screen imports those that it opens,
and never the app. The steps screen opens `compare` and `redact`, which can open a steps screen in
turn, so they are given a `StepsScreenFactory` instead of importing it.
"""
