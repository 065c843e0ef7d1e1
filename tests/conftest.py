import os
from pathlib import Path

import pytest

# A dialect's exception fails the test. A test of unreadable traffic sets this to "note".
os.environ["STILLFRAME_DIALECT_ERRORS"] = "raise"

pytest.register_assert_rewrite("tests.fixtures")

# Each file in fixtures/ is a plugin.
pytest_plugins = [
    f"tests.fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/*.py"))
]
