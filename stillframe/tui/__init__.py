"""The terminal viewer, built on Textual. Only `stillframe view` imports it.

Imports point one way: `app`, then `screens`, then `widgets`, then the other modules here. Those
hold the state and build the text that is shown. What the screens share is in a `Workspace`.
"""

import os

# At Textual's own rate of 60, a frame that closely follows another waits for up to 33 ms. It reads
# this when it is imported, and draws nothing while nothing changes.
os.environ.setdefault("TEXTUAL_FPS", "250")
