"""The terminal viewer, built on Textual. Only `stillframe view` imports it.

Imports point one way: `app`, then `screens`, then `widgets`, then the other modules here. Those
hold the state and build the text that is shown. What the screens share is in a `Workspace`.
"""
