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

_REAL_SERVICES = {
    *("browser", "chromium", "firefox_url", "garage", "llama", "model_file"),
    *("gym_python", "libraries_python", "node_modules", "wheel"),
}


@pytest.fixture(scope="session", autouse=True)
def no_real_profile(tmp_path_factory):
    """`publish` reads a profile from the user's config folder, so the tests get their own."""
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))
    os.environ.pop("STILLFRAME_PROFILE", None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if _REAL_SERVICES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.e2e)
