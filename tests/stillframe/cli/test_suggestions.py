"""Every command that a message suggests works when it is pasted."""

import ast
import re
import shlex
import subprocess
from contextlib import suppress
from functools import cache

import pytest
import typer
from typer.main import get_command

from stillframe import Note, Snapshot
from stillframe._core.evidence.base.suggest import suggest, suggest_help
from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import to_entry
from stillframe._core.evidence.run import Header
from stillframe._core.evidence.store import Store
from stillframe.cli.app import build_app
from tests.fixtures.needs import ROOT

PACKAGES = "evidence", "recorder", "redact", "replay", "stillframe"
# What these write goes into a bundle, whose bytes cannot depend on the machine that made it.
IN_BUNDLES = "evidence/report/", "evidence/bundle/report_v1.py"
# Where a message has a command: in backticks, or from a colon or an indent to the line's end.
SUGGESTION = re.compile(
    r"`(\S*stillframe [^`\n]*)`|(?:: +|^ +)(\S*stillframe [a-z]+\b.*)", re.MULTILINE
)


@cache
def commands():
    return get_command(build_app()).commands


def parse(line):
    """Raises if the real parser refuses the command."""
    _, name, *words = shlex.split(line)
    with suppress(typer.Exit):  # After --help.
        commands()[name].make_context(name, words)


def source_nodes():
    for path in sorted(it for name in PACKAGES for it in (ROOT / name).rglob("*.py")):
        if "stillframe" in (source := path.read_text("utf-8")):
            nodes = list(ast.walk(ast.parse(source)))
            docstrings = {it.value for it in nodes if isinstance(it, ast.Expr)}
            for node in nodes:
                if node not in docstrings or not isinstance(node, ast.Constant):
                    yield str(path.relative_to(ROOT)), node


def build_from_source(call):
    """What a call of `suggest` gives, with 1 for each value that is known only when it runs."""
    command, *words = (it.value if isinstance(it, ast.Constant) else 1 for it in call.args)
    if call.func.id == "suggest_help":
        return suggest_help(command)
    parameters = commands()[command].params
    flags = {name for it in parameters if getattr(it, "is_flag", False) for name in it.opts}
    options = {it.arg: f"--{it.arg.replace('_', '-')}" in flags or "1" for it in call.keywords}
    return suggest(command, *words, **options)


def find_mistakes(nodes):
    spelled_out = re.compile(rf"(?<![\w/-])(?<!\ba )stillframe ({'|'.join(commands())})\b")
    for file, node in nodes:
        match node:
            case ast.Call(func=ast.Name("suggest" | "suggest_help")) if "base/suggest" not in file:
                try:
                    parse(build_from_source(node))
                except Exception as error:
                    yield f"{file}:{node.lineno}: the parser refuses it: {error!r}"
            case ast.Constant(str(text)) if spelled_out.search(text):
                if not file.startswith(IN_BUNDLES):
                    yield f"{file}:{node.lineno}: build this command with `suggest`"
            case ast.Call(ast.Attribute(attr="join"), [ast.List([ast.Constant("stillframe"), *_])]):
                yield f"{file}:{node.lineno}: build this command with `suggest`"


def test_each_command_in_the_source_is_built_by_suggest_and_the_parser_takes_it():
    assert list(find_mistakes(source_nodes())) == []


@pytest.mark.parametrize(
    "source",
    [
        'say(f"See `stillframe show {name}`.")',
        'shlex.join(["stillframe", "ls"])',
        'suggest("show")',
        'suggest("shew", run)',
        'suggest("show", run, steps=step)',
    ],
)
def test_a_wrong_suggestion_is_noticed(source):
    assert any(find_mistakes(("new.py", node) for node in ast.walk(ast.parse(source))))


def test_the_commands_in_the_report_are_the_parsers():
    scripts = "".join(it.read_text("utf-8") for it in ROOT.glob("evidence/report/assets/*.js"))
    lines = re.findall(r'"(stillframe [a-z]+ [^"]+)"', scripts)
    assert lines
    for line in lines:
        parse(line)


@pytest.fixture
def paste(cli):
    """Runs the last command that a message suggests, in a shell. Returns what it printed."""

    def run(done, code=0, env=None):
        *_, last = SUGGESTION.finditer(done.stdout + done.stderr)
        pasted = subprocess.run(
            ["sh", "-c", last[1] or last[2]],
            cwd=cli.folder,
            env=cli.env | (env or {}),
            capture_output=True,
            text=True,
        )
        assert pasted.returncode == code, f"{last[0]}\n{pasted.stdout}{pasted.stderr}"
        return pasted.stdout + pasted.stderr

    return run


NAME = "-it's $HOME; *"
STORE = "--store", "my store"


def store_run(cli, *events, name=NAME):
    with Store(cli.folder / STORE[1]).begin(Header(name=name)) as writer:
        writer.append(*map(to_entry, events))
        return writer.finish(Exit(time=1.0, code=0))


@pytest.mark.parametrize("name", [(f"--name={NAME}",), ()], ids=["awkward", "unnamed"])
def test_a_replay_that_diverges_leads_to_its_run(cli, agents, service, paste, name):
    agents.record(service.url, "ask('first')", *name, *STORE)
    agents.script("ask('second')")
    assert "first" in paste(cli("replay", "last", *STORE, code=1))


def test_a_wrong_name_leads_to_the_list_and_a_taken_one_can_be_freed(cli, paste):
    store_run(cli, Note(text="kept"))
    assert NAME in paste(cli("show", "other", *STORE, code=2))
    assert "kept" in paste(cli("view", *STORE, "--", NAME, code=2))
    assert "Removed" in paste(cli("record", f"--name={NAME}", *STORE, "--", "true", code=2))


def test_with_no_stillframe_on_the_path_the_command_has_its_folder(cli, paste):
    store_run(cli)
    env = {"PATH": "/usr/bin:/bin"}
    assert NAME in paste(cli("show", "other", *STORE, code=2, env=env), env=env)


def test_damage_leads_to_verify_and_then_to_rm(cli, paste):
    run = store_run(cli, Note(text="kept"))
    run.journal_path.write_bytes(run.journal_path.read_bytes()[:-20])
    assert NAME in paste(cli("seal", "last", *STORE, code=1), code=1)
    assert "Removed" in paste(cli("verify", *STORE, code=1))


def test_a_bundle_leads_to_verify_and_to_a_replay_with_its_command(cli, paste):
    cli("record", f"--name={NAME}", *STORE, "--", "echo", "-n", "a b")
    assert "root" in paste(cli("publish", "last", "--out=-my bundle", *STORE))
    assert "a b" in paste(cli("replay", "--", "-my bundle", code=2))


def test_the_review_list_leads_to_hiding(cli, paste):
    store_run(cli, Snapshot(text="Account holder: Marisol Quintanilla\nMember number: QX-48151623"))
    listed = cli("publish", "--review", *STORE, "--", NAME)
    listed.stderr = ""  # It suggests `profile`, which would write to the user's own folder.
    assert "Nothing doubtful was found" in paste(listed)


def test_a_file_of_an_unknown_shape_leads_to_an_import(cli, paste):
    (cli.folder / "-my log.jsonl").write_text('{"run": 1, "action": "click", "ok": true}\n')
    refused = cli("import", *STORE, "--", "-my log.jsonl", code=2)
    (cli.folder / "map.toml").write_text(refused.stdout)
    paste(refused)
    assert len(Store(cli.folder / STORE[1])) == 1
