"""The reference agent. It is recorded through taps like anyone's, and uses only the public API.

`runner` parses each `task` into goals. `goals/` says how each kind of goal is reached, using the
`loop` of one tab: read the `page/`, ask the `model/`, consult the `guard`, perform the `actions`.
"""
