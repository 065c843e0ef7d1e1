import json
import shutil
import sys

import pytest

from tests.fixtures.cli import Cli
from tests.fixtures.libraries import program


@pytest.fixture
def project(tmp_path):
    cli = Cli(tmp_path / "project")
    cli.folder.mkdir()
    (cli.folder / "agent.py").write_text("import sibling")
    (cli.folder / "sibling.py").write_text("print('old')")
    (cli.folder / "agent.cjs").write_text("#!/usr/bin/env node\nconsole.log('old')")
    start = {"name": "my-agent", "scripts": {"start": f"{sys.executable} agent.py"}}
    (cli.folder / "package.json").write_text(json.dumps(start))
    return cli


def changed_copy(project):
    copy = Cli(project.folder.with_name("copy"))
    shutil.copytree(project.folder, copy.folder)
    (copy.folder / "sibling.py").write_text("print('newer')")
    (copy.folder / "agent.cjs").write_text("console.log('newer')")
    return copy


def replay(cli, *flags):
    done = cli("replay", "last", "--json", *flags)
    ran_from = json.loads(done.stderr.splitlines()[-1])["runs"][0]["ran_from"]
    assert ("Ran code from elsewhere" in done.stderr) == bool(ran_from)
    return done.stdout, ran_from


@pytest.mark.parametrize("words", ["agent.py", "-m agent", "FOLDER/agent.py", "npm", "node"])
def test_in_a_copy_of_the_project_the_copy_runs(project, words):
    command = [sys.executable, *words.replace("FOLDER", str(project.folder)).split()]
    if words == "npm":
        command = [program("npm"), "start", "--silent", "--no-update-notifier"]
    if words == "node":
        command = [program("node"), "agent.cjs"]
    project("record", "--", *command)
    assert replay(changed_copy(project)) == ("newer\n", [])


def test_from_an_unrelated_folder_the_recorded_one_runs_and_is_named(project):
    project("record", "--", sys.executable, "-m", "agent")
    other = Cli(project.folder.with_name("other"))
    other.folder.mkdir()
    (other.folder / "package.json").write_text("{}")
    assert replay(other, "--store", project.store) == ("old\n", [str(project.folder)])


def test_a_console_script_that_still_imports_the_old_folder_says_so(project, tmp_path):
    script = tmp_path / "my-agent"
    script.write_text(
        f"#!{sys.executable}\nimport sys; sys.path.append({str(project.folder)!r}); import sibling"
    )
    script.chmod(0o755)
    project("record", "--", script)
    old_code = [str(script), str(project.folder / "sibling.py")]
    assert replay(changed_copy(project)) == ("old\n", old_code)


def test_a_linked_node_program_that_is_still_the_old_folders_says_so(project, tmp_path):
    program("node")
    (project.folder / "agent.cjs").chmod(0o755)
    (tmp_path / "my-agent").symlink_to(project.folder / "agent.cjs")
    project("record", "--", tmp_path / "my-agent")
    assert replay(changed_copy(project)) == ("old\n", [str(project.folder / "agent.cjs")])


def test_an_installed_copy_of_the_project_is_named_though_it_lies_in_the_folder(project):
    packages = project.folder / ".venv/site-packages"
    packages.mkdir(parents=True)
    (packages / "sibling.py").write_text("print('installed')")
    (packages / "library.py").touch()
    (project.folder / ".venv/my-agent").write_text(
        f"import sys; sys.path.append({str(packages)!r}); import library, sibling"
    )
    project("record", "--", sys.executable, ".venv/my-agent")
    assert replay(project) == ("installed\n", [str(packages / "sibling.py")])
