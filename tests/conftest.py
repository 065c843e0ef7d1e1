from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.fixtures")

# Each file in fixtures/ is a plugin.
pytest_plugins = [
    f"tests.fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/*.py"))
]
