"""stillframe as a user gets it: from a wheel, an sdist or a git URL, away from the checkout."""

import subprocess
import sys
import zipfile

import pytest

from tests.fixtures.installed import install, uv
from tests.fixtures.needs import ROOT

REPORT = "price: £23.40\nrating: 4 out of 5\nstock: 12 available\n"


def test_the_wheel_has_one_top_level_name(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"stillframe"}
    assert "stillframe/_core/evidence/run.py" in names


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_the_demo_works_installed(source, wheel, cli):
    if source == "sdist":
        uv("build", "--sdist", "-o", cli.folder, ROOT)
        [package] = cli.folder.glob("*.tar.gz")
    else:
        package = wheel if source == "wheel" else f"stillframe @ git+{ROOT.as_uri()}"
    cli.command = [install(cli.folder / "venv", package) / "stillframe"]
    assert REPORT in cli("demo").stdout


USERS_PROGRAM = """
import evidence.collect, recorder, redact, replay, stillframe
assert [evidence.collect.WHOSE, recorder.WHOSE, redact.WHOSE, replay.WHOSE] == ["mine"] * 4
for name in stillframe.__all__:
    getattr(stillframe, name)
print(stillframe.verify(input()).ok)
"""


@pytest.mark.parametrize("kind", ["wheel", "editable"])
def test_a_users_modules_may_have_the_names_of_our_folders(kind, wheel, tmp_path):
    python = install(tmp_path / "venv", wheel) / "python" if kind == "wheel" else sys.executable
    (tmp_path / "evidence").mkdir()  # With no __init__.py, any installed `evidence` would win.
    for name in "evidence/collect.py", "recorder.py", "redact.py", "replay.py":
        (tmp_path / name).write_text("WHOSE = 'mine'")
    printed = subprocess.check_output(
        [python, "-c", USERS_PROGRAM], cwd=tmp_path, input=str(ROOT / "examples/books"), text=True
    )
    assert printed == "True\n"


@pytest.mark.timeout(600)
def test_a_wheel_records_and_replays_a_real_model_and_browser(wheel, cli, chromium, model_file):
    cli.command = [install(cli.folder / "venv", f"{wheel}[live]") / "stillframe"]
    assert REPORT in cli("demo", "--live").stdout
    recorded = cli.json("show", "live-demo/1")
    assert recorded["command"][0].startswith(str(cli.folder / "venv"))
    assert [check["ok"] for check in recorded["checks"]] == [True] * 4
    for _ in range(3):
        assert cli("replay", "live-demo").stdout == recorded["stdout"]
