import fcntl
import os
import select
import shlex
import shutil
import socket
import subprocess
import sys
import termios
from contextlib import contextmanager

import pytest

from tests.fixtures.needs import lacking

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can peek at a pipe")
PASSWORD = "plum-tree-walk"


def shell(cli, script, **options):
    script = script.replace("STILLFRAME", shlex.join(cli.command))
    return subprocess.check_output(
        ["bash", "-c", script], cwd=cli.folder, env=cli.env, text=True, timeout=120, **options
    )


def published(cli):
    cli("publish", "last", "--out", "out")
    files = [path for path in (cli.folder / "out").rglob("*") if path.is_file()]
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


class Screen:
    def __init__(self, keyboard, terminal, process):
        self.keyboard, self.terminal, self.process = keyboard, terminal, process
        self.text = ""
        self._seen = 0

    def expect(self, text):
        while text not in self.text[self._seen :]:
            assert select.select([self.keyboard], [], [], 60)[0], self.text
            self.text += os.read(self.keyboard, 9999).decode()
        self._seen = self.text.index(text, self._seen) + len(text)

    def answer(self, prompt, keys):
        self.expect(prompt)
        os.write(self.keyboard, keys.encode())


@contextmanager
def on_terminal(cli, *command):
    """Run a command in the foreground of a new terminal, whose modes it must leave as they were."""
    keyboard, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    modes = termios.tcgetattr(terminal)
    with subprocess.Popen(
        command,
        cwd=cli.folder,
        env=cli.env | {"TERM": "xterm"},
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
    ) as process:
        try:
            yield Screen(keyboard, terminal, process)
            process.wait(60)
            assert termios.tcgetattr(terminal) == modes
        finally:
            process.terminate()
    os.close(keyboard), os.close(terminal)


@linux_only
def test_binary_input_replays_whatever_the_replays_own_input_is(agents, cli):
    (cli.folder / "data").write_bytes(b"\x89PNG\r\n\x1a\n\0" + bytes(range(256)) * 500)
    source = "import zlib; print(zlib.crc32(sys.stdin.buffer.read()))"
    command = shlex.join(agents.script(source))
    printed = shell(cli, f"cat data | STILLFRAME record -- {command}")
    assert printed == shell(cli, f"{command} < data") == agents.replay(input="other").stdout
    assert cli.json("show", "last")["stdin"] == "(binary data)\n"
    assert "iVBORw0KGgo" not in published(cli)
    cli("replay", "out", "--", sys.executable, "agent.py")


@linux_only
@pytest.mark.parametrize("loop", ["{loop} < tasks", "cat tasks | {loop}"])
def test_only_what_the_agent_reads_is_taken_and_recorded(cli, loop):
    (cli.folder / "tasks").write_text("a\nb\nc\n")
    body = 'STILLFRAME record -- sh -c "echo $task; [ $task = c ] || { read x; echo \\$x; }"'
    assert shell(cli, loop.format(loop=f"while read task; do {body}; done")) == "a\nb\nc\n"
    inputs = [cli.json("show", run["id"])["stdin"] for run in cli.json("ls")["runs"]]
    assert sorted(inputs) == ["", "b\n"]


@linux_only
def test_each_repeat_reads_on_in_an_endless_input(cli):
    script = "seq 999999999999 | STILLFRAME record --repeat 2 -- sh -c 'read x; echo $x'"
    assert shell(cli, script) == "1\n2\n"
    assert cli("replay", "last").stdout == "2\n"


@linux_only
def test_a_file_that_is_opened_again_by_name_is_recorded(cli):
    (cli.folder / "task").write_text("write to ann.lee@example.org\n")
    printed = shell(cli, "STILLFRAME record -- sh -c 'wc -c /dev/stdin; cat /dev/stdin' < task")
    assert cli("replay", "last").stdout == printed
    assert "ann.lee" not in published(cli)


@pytest.mark.parametrize("redirection", ["< /dev/null", "<&-"])
def test_no_input_stays_no_input(cli, redirection):
    assert shell(cli, f"STILLFRAME record -- cat {redirection}") == ""
    assert cli("replay", "last", input="other").stdout == ""


@linux_only
def test_input_on_a_socket_that_stayed_open_stays_open(agents, cli):
    source = """
        import select
        print("ready", flush=True)
        print(input(), select.select([0], [], [], 0.2)[0])
    """
    ours, theirs = socket.socketpair()
    with ours, theirs, cli.start("record", "--", *agents.script(source), stdin=theirs) as recorder:
        recorder.stdout.readline()
        ours.sendall(b"go\n")
        assert recorder.stdout.read() == "go []\n"
    assert agents.replay().stdout == "ready\ngo []\n"


def test_input_that_was_not_recorded_is_inherited(cli):
    shell(cli, "STILLFRAME record -- head -c 2 < /dev/zero")
    assert cli("replay", "last", input="hi").stdout == "hi"


@linux_only
def test_a_thread_records_and_replays_input(cli):
    (cli.folder / "driver.py").write_text(
        "import stillframe\n"
        "from concurrent.futures import ThreadPoolExecutor\n"
        "submit = ThreadPoolExecutor().submit\n"
        "run = submit(stillframe.record_command, ['cat']).result().run\n"
        "assert submit(stillframe.replay_command, run).result().ok\n"
    )
    assert shell(cli, f"echo hi | {sys.executable} driver.py") == "hi\nhi\n"


@linux_only
def test_a_live_replay_gets_the_recorded_input_and_keeps_it(service, agents, cli):
    agents.record(service.url, "print(ask(input()))", input="task one\n")
    cli("replay", "last", "--live", f"API={service.url}", input="other\n")
    run = cli.json("show", "last")
    assert (run["stdin"], run["stdout"]) == ("task one\n", "answer 2\n")


def test_typing_with_edits_a_password_and_ctrl_d_replays(service, agents, cli):
    source = """
        import getpass
        plain = input("plain> ")
        password = getpass.getpass("Password: ")
        import readline
        edited = input("edit> ")
        mail = input("mail> ")
        print("rest>")
        rest = sys.stdin.read()
        print(sys.stdin.isatty(), plain, edited, repr(rest), ask(password, edited, mail))
    """
    record = *cli.command, "record", "--tap", f"API={service.url}", "--", *agents.script(source)
    result = "True one green tea 'a\\nb' answer 1"
    with on_terminal(cli, *record) as screen:
        screen.answer("plain> ", "onx\x7fe\r")
        screen.answer("Password: ", PASSWORD + "\r")
        screen.answer("edit> ", "tea\x01green \r")
        screen.answer("mail> ", "ann.lee@exx\x7fample.org\r")
        screen.answer("rest>", "a\rb\x04\x04")
        screen.expect(result)
    service.stop()
    assert result in agents.replay().stdout
    shown = cli.json("show", "last")["stdin"]
    assert shown.startswith("one\n(typed with no echo)\n")
    assert PASSWORD not in screen.text + shown
    bundle = published(cli)
    assert "green tea" in bundle
    assert PASSWORD not in bundle
    assert "ample.org" not in cli.json("show", "out")["stdin"]
    assert result in cli("replay", "out", "--", sys.executable, "agent.py").stdout


@linux_only
def test_a_newline_printed_before_the_keys_does_not_end_their_echo(agents, cli):
    source = """
        import signal, tty
        tty.setraw(0)
        os.write(2, b"ready")
        os.read(0, 1)
        os.kill(os.getppid(), signal.SIGSTOP)  # The recorder falls behind, as under load.
        os.write(2, b"." * 10000 + b"\\n")
        os.write(1, b"edit> ")
        os.kill(os.getppid(), signal.SIGCONT)
        os.write(1, os.read(0, 99) + b"\\n")
    """
    with on_terminal(cli, *cli.command, "record", "--", *agents.script(source)) as screen:
        screen.answer("ready", "\r")
        screen.answer("edit> ", "green tea\r")
        screen.expect("green tea")
    assert cli.json("show", "last")["stdin"] == "\ngreen tea\n"


def test_nodes_readline_replays_and_its_muted_answer_is_hidden(cli):
    node = shutil.which("node") or lacking("Node is not installed. On Debian: apt install nodejs")
    (cli.folder / "agent.js").write_text("""
        const lines = require("readline").createInterface(process.stdin, process.stdout);
        lines.question("task> ", task => setTimeout(() => {
            lines.question("pin> ", pin => {
                console.log(`\\n${task}:${pin.length}`);
                lines.close();
            });
            lines._writeToOutput = () => {};
        }, 200));
    """)
    with on_terminal(cli, *cli.command, "record", "--", node, "agent.js") as screen:
        screen.answer("task> ", "b")
        screen.answer("b", "uy")
        screen.answer("uy", "\r")
        screen.answer("pin> ", "plum-x\x7ftree-walk\r")
        screen.expect("buy:14")
    assert "buy:14" in cli("replay", "last").stdout
    assert cli.json("show", "last")["stdin"] == "buy\n(typed with no echo)\n"
    assert "tree-walk" not in published(cli)


def test_ctrl_c_interrupts_and_the_terminal_gets_its_modes_back(agents, cli):
    command = agents.script("import tty; tty.setcbreak(0); print('ready'); time.sleep(100)")
    with on_terminal(cli, *cli.command, "record", "--", *command) as screen:
        screen.expect("ready")
        assert not termios.tcgetattr(screen.terminal)[3] & termios.ICANON
        os.write(screen.keyboard, b"\x03")
    assert cli.json("show", "last")["ending"] == "interrupted"


def test_a_background_job_neither_stops_nor_takes_keys(cli):
    agent = "sh -c 'stty -echo; echo ready; sleep 0.5'"
    script = f"set -m; {shlex.join(cli.command)} record -- {agent} & wait $!; read x; echo $?$x."
    with on_terminal(cli, "bash", "-c", script) as screen:
        screen.answer("ready", "mine\r")
        screen.expect("0mine.")
    assert cli.json("show", "last")["ending"] == "exited"
