import os
import pty
import select
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (["books"], "view needs a terminal"),
        (["boks"], "Did you mean books?"),
        (["books", "--step", "4"], "Its last is step 3"),
        (["--step", "1"], "need single runs"),
    ],
)
def test_a_mistake_is_named_before_the_screen_opens(shop, cli, arguments, told):
    shop(name="books")
    assert told in cli("view", *arguments, code=2).stderr


def test_it_opens_in_a_real_terminal_and_quits(shop, cli):
    shop(name="books")
    screen, inside = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], inside)
    env = {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    with cli.start("view", "books", "--step", 2, env=env, **streams) as process:
        try:
            seen = b""
            while b'"target": "a2"' not in seen:
                assert select.select([screen], [], [], 60)[0], seen
                seen += os.read(screen, 1 << 16)
            os.write(screen, b"q")
            while process.poll() is None:
                if select.select([screen], [], [], 0.05)[0]:
                    os.read(screen, 1 << 16)
            assert process.returncode == 0
        finally:
            process.kill()
            os.close(screen)
            os.close(inside)


def test_no_other_command_imports_textual():
    code = "import sys, stillframe.cli.app as a; a.build_app(); sys.exit('textual' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
