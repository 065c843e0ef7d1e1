"""Someone who pastes a page's commands, in order, into one shell."""

import fcntl
import json
import os
import pty
import re
import select
import shlex
import struct
import subprocess
import sys
import termios
from itertools import takewhile

# Each command has a shell of its own, which hands its variables on to the next.
_SHELL = """set -a -o pipefail
{command}
code=$?
{python} -ISc 'import json, os; print(json.dumps(dict(os.environ)))' >{kept}
exit $code
"""


class Reader:
    def __init__(self, folder, env, addresses, parts):
        """The test's servers stand in for documented `addresses`, and for what `parts` exports."""
        self.folder, self.env, self._addresses, self._parts = folder, env, addresses, parts

    def localised(self, text):
        documented = re.compile(r"(?:127\.0\.0\.1|localhost):\d+|(?<=://)[\w.-]+(?::\d+)?")
        # An address with no stand-in is a KeyError, so a page cannot lead the test anywhere else.
        return documented.sub(lambda found: self._addresses[found[0]], text)

    def paste(self, command):
        """Gives the exit code and all the output."""
        text = self.localised(command.text)
        if command.language == "python":
            (self.folder / "test_pasted.py").write_text(text, "utf-8")
            # The first run of a test records it, and the second replays.
            twice = "pytest -q test_pasted.py && CI=1 pytest -q test_pasted.py"
            text = twice if "def test_" in text else "python test_pasted.py"
        assert not re.search(r"[^&]&\s*(#|$)", text), f"This would outlive the test: {text}"
        if text.startswith("stillframe view") and "--web" in text:
            return self._in_a_shell(f"BROWSER=true TMPDIR=. {text}")
        if text.startswith("stillframe view"):
            return self._in_a_terminal(shlex.split(text, comments=True))
        if text.startswith("python -m stillframe.agent.parts"):
            return self._until_ctrl_c(shlex.split(text, comments=True))
        return self._in_a_shell(text)

    def _start(self, arguments, **streams):
        piped = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        return subprocess.Popen(
            arguments, cwd=self.folder, env=self.env, encoding="utf-8", **piped | streams
        )

    def _in_a_shell(self, text):
        kept = self.folder.parent / "variables.json"
        quoted = {"python": shlex.quote(sys.executable), "kept": shlex.quote(str(kept))}
        with self._start(["bash", "-c", _SHELL.format(command=text, **quoted)]) as shell:
            output, _ = shell.communicate()
        self.env = json.loads(kept.read_text())
        return shell.returncode, output

    def _until_ctrl_c(self, arguments):
        """It prints lines to paste, and then a remark."""
        with self._start(arguments) as process:
            try:
                output = "".join(takewhile(lambda line: line[0] != "#", process.stdout))
            finally:
                process.terminate()
        self.env |= {name: self._parts[name] for name in re.findall(r"(?m)^export (\w+)=", output)}
        return process.returncode, output

    def _in_a_terminal(self, arguments):
        """Quits once the footer is drawn."""
        screen, inside = pty.openpty()
        fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        seen, has_quit = b"", False
        with self._start(arguments, stdin=inside, stdout=inside, stderr=inside) as process:
            try:
                while process.poll() is None:
                    if select.select([screen], [], [], 0.05)[0]:
                        seen += os.read(screen, 1 << 16)
                    if not has_quit and b"quit" in seen.lower():
                        has_quit = os.write(screen, b"q")
            finally:
                process.kill()
                os.close(screen)
                os.close(inside)
        return process.returncode, seen.decode(errors="replace")
