"""`stillframe doctor`, and the install commands that it shares with other messages."""

import json
import os
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest

import stillframe
from stillframe._core.evidence.base import optional
from tests.fixtures.installed import uv
from tests.fixtures.needs import ROOT


def by_name(report):
    return {it["name"]: it for it in report["components"]}


def test_the_table_has_every_extra_and_every_package_that_a_phone_lacks():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = {
        name: {line.partition(">")[0] for line in lines}
        for name, lines in project["optional-dependencies"].items()
    }
    assert {it.name: set(it.packages) for it in optional.EXTRAS} == extras
    left_out = {line.partition(">")[0] for line in project["dependencies"] if ";" in line}
    assert left_out <= {it.name for it in stillframe.doctor().components}


def test_what_is_only_optional_is_no_failure_and_nothing_is_written(cli):
    no_programs = {"PATH": str(cli.folder)}
    report = json.loads(cli("doctor", "--json", env=no_programs).stdout)
    assert report["ok"]
    assert by_name(report)["ssh-keygen"]["status"] == "missing"
    assert "apt install openssh-client" in cli("doctor", env=no_programs).stdout
    assert not any(cli.folder.iterdir())


def test_it_loads_no_extra_and_opens_no_socket(cli):
    script = """
import sys, stillframe
sys.addaudithook(lambda event, _: event.startswith(("socket.conn", "subprocess.")) and print(event))
stillframe.doctor()
print(*{"numpy", "PIL", "textual", "onnxruntime", "fsspec", "cryptography"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=cli.folder, capture_output=True)
    assert (done.returncode, done.stdout.strip()) == (0, b"")


@pytest.mark.parametrize(
    ("file", "content", "name", "detail"),
    [
        (".stillframe/format", "stillframe store 99\n", "store", "has format version 99"),
        (".stillframe/format", "", "store", "does not begin as a store file does"),
        (".stillframe/notes.txt", "", "store", "holds other files"),
        (".stillframe", "", "store", "Not a directory"),
        ("stillframe.toml", "[replay]\nignor = []", "settings", "line 2"),
    ],
)
def test_what_would_make_commands_fail_is_broken(
    tmp_path, monkeypatch, file, content, name, detail
):
    monkeypatch.chdir(tmp_path)
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(content)
    diagnosis = stillframe.doctor(store=".stillframe")
    [broken] = [it for it in diagnosis.components if it.status == "broken"]
    assert (diagnosis.ok, broken.name) == (False, name)
    assert detail in broken.detail


def test_a_wrong_path_of_a_program_fails_and_a_store_is_described(cli):
    cli("record", "--", "true")
    printed = cli("doctor", code=1, env={"STILLFRAME_CHROMIUM": "no-such-browser"}).stdout
    assert "Run: unset STILLFRAME_CHROMIUM" in printed
    assert ".stillframe has 1 run in format 2, and is writable" in printed


def write_wheel(folder, name, version):
    """An empty package, so that the test needs no registry."""
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.py", "")
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.mark.e2e
@pytest.mark.parametrize("installer", ["uv", "ensurepip"])
def test_the_install_command_works_in_the_python_that_runs_us(tmp_path, installer):
    environment = tmp_path / "an environment"
    uv("venv", "--python", sys.executable, environment)
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "stillframe.pth").write_text(str(ROOT / ".editable"))
    (packages / "stillframe-0.dist-info").mkdir()
    metadata = distribution("stillframe").read_text("METADATA")
    (packages / "stillframe-0.dist-info/METADATA").write_text(metadata)
    write_wheel(tmp_path, "textual_image", "99")
    env = {
        "PATH": os.environ["PATH"] if installer == "uv" else str(tmp_path),
        "HOME": str(tmp_path),
        "PIP_NO_INDEX": "1",
        "UV_OFFLINE": "1",
        **dict.fromkeys(["PIP_FIND_LINKS", "UV_FIND_LINKS"], str(tmp_path)),
    }

    def evaluate(expression):
        script = f"from stillframe._core.evidence.base.optional import *; print({expression})"
        command = [environment / "bin/python", "-c", script]
        return subprocess.check_output(command, env=env, cwd=tmp_path, text=True).strip()

    assert evaluate("PICTURES.is_installed()") == "False"
    command = evaluate("PICTURES.hint()").partition("Install it with: ")[2]
    assert installer in command and command.endswith(" 'textual-image>=0.12'")
    subprocess.run(command, shell=True, env=env, cwd=tmp_path, check=True)
    assert evaluate("PICTURES.is_installed()") == "True"
