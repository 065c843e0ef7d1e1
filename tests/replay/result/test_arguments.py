"""A replay starts no browser and no MCP server, so it compares their arguments."""

import json
import shutil

import pytest

from stillframe._core.evidence.store import Store

AGENT = """
import json, os, socket, subprocess, sys, tempfile, uuid
with socket.socket() as free:
    free.bind(("127.0.0.1", 0))
    own = dict(port=free.getsockname()[1], tmp=tempfile.mkdtemp(), id=uuid.uuid4(), cwd=os.getcwd())
os.rmdir(own["tmp"])
command = [word.format(**own) for word in json.loads(os.environ["COMMAND"])]
service = subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1)
if "server" in command[0]:
    service.communicate(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n')
else:
    service.stderr.read(5)
    service.kill()
"""
BROWSER = ["./browser", "--remote-debugging-port={port}", "--log-file={cwd}/{id}.log"]
SERVER = ["./mcp-server", "--output-dir", "{tmp}", "--root={cwd}", "http://localhost:{port}/{id}"]


@pytest.fixture
def record(cli, agents):
    scripts = {
        "browser": "echo DevTools listening >&2",
        "mcp-server": """read _; echo '{"jsonrpc": "2.0", "id": 1, "result": {}}'""",
    }
    for name, script in scripts.items():
        (cli.folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (cli.folder / name).chmod(0o755)
    command = agents.script(AGENT)

    def replay(*words, flags=(), code=0):
        env = {"COMMAND": json.dumps(words)}
        return cli("replay", "last", *flags, "--", *command, env=env, code=code).stderr

    def record(*words):
        cli("record", "--", *command, env={"COMMAND": json.dumps(words)})
        return replay

    return record


def test_a_start_page_must_be_the_same_and_other_flags_are_named(record):
    replay = record(*BROWSER, "--lang=en", "--disable-features=A,B", "http://a.test/")
    reordered = replay(*BROWSER, "http://a.test/", "--disable-features=B,A", "--lang=en")
    assert "as recorded" in reordered
    flag = replay(*BROWSER, "--lang=de", "--disable-features=A,B", "http://a.test/")
    assert "would do without --lang=en and with --lang=de" in flag and "as recorded" not in flag
    page = replay(*BROWSER, "--lang=en", "--disable-features=A,B", "http://a.test/b", code=1)
    assert "recorded  http://a.test/\n    now       http://a.test/b\n" in page


def test_a_servers_arguments_must_be_the_same_but_for_what_differs_by_itself(
    record, cli, tmp_path_factory
):
    replay = record(*SERVER, "--allow", "a", "--block", "b")
    swapped = replay(*SERVER, "--allow", "b", "--block", "a", code=1)
    assert "recorded  a --block b\n    now       b --block a\n" in swapped
    volatile = "--volatile", "^[bc]$"
    assert "as recorded" in replay(*SERVER, "--allow", "a", "--block", "c", flags=volatile)
    cli.folder = shutil.copytree(cli.folder, tmp_path_factory.mktemp("copy") / "project")
    assert "as recorded" in replay(*SERVER, "--allow", "a", "--block", "b", flags=["--strict"])


def test_credentials_are_neither_stored_nor_compared(record, cli):
    def arguments(secret, opaque="hush" + "9f8e7d6c5b4a3928"):
        return [
            *("./mcp-server", "--api-key", secret, f"postgres://me:{secret}@db/a", opaque),
            *("--header", f"Authorization: Bearer {secret}", f"Server=db;Pwd={secret}x"),
            *("--config", '{{"apiKey": "' + secret + 'y"}}', f"--proxy=me:{secret}z@proxy"),
        ]

    replay = record(*arguments("hush"))
    stored = b"".join(entry.body for entry in next(iter(Store(cli.store).runs())).entries())
    assert b"--api-key" in stored and b"hush" not in stored
    assert "as recorded" in replay(*arguments("another"))
    assert "which may be a credential" in replay(*arguments("hush", "a1" * 12))
