import os
import pty
import resource
import signal
import subprocess
import sys

import pytest

from tests.fixtures.services import eventually

WAITS = """
    import subprocess
    child = subprocess.Popen(["sleep", "100"], start_new_session=APART)
    print(ask("one"), os.getpid(), child.pid, flush=True)
    time.sleep(100)
"""


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return bool(state) and not state.strip().startswith("Z")


def test_the_agents_streams_and_exit_code_are_its_own(service, agents, cli):
    source = """
        print(input().upper(), ask("hi"))
        print("careful", file=sys.stderr)
        sys.exit(7)
    """
    checks = "--check", "loud=^HELLO", "--check", "quiet=^hello"
    done = agents.record(service.url, source, *checks, input="hello\n", code=7)
    assert done.stdout == "HELLO answer 1\n"
    run = cli.json("show", "last")
    assert (run["exit_code"], run["stdout"], run["stderr"]) == (7, done.stdout, "careful\n")
    verdicts = [(check["name"], check["ok"], check["by"]) for check in run["checks"]]
    assert verdicts == [("loud", True, "output"), ("quiet", False, "output")]
    assert agents.replay().stdout == done.stdout


def test_on_a_terminal_the_agent_has_a_terminal(agents, cli):
    ours, theirs = pty.openpty()
    command = agents.script("print(sys.stdout.isatty(), sys.stderr.isatty())")
    with cli.start("record", "--", *command, stdout=theirs) as recorder:
        recorder.communicate()
    assert os.read(ours, 100) == b"True False\r\n"
    os.close(ours), os.close(theirs)


@pytest.mark.parametrize(
    ("victim", "number", "ending"),
    [
        ("recorder", signal.SIGKILL, "unfinished"),
        ("agent", signal.SIGKILL, "killed"),
        ("recorder", signal.SIGTERM, "interrupted"),
        ("recorder", signal.SIGINT, "interrupted"),
    ],
)
def test_a_signal_loses_nothing_and_leaves_no_child(service, agents, cli, victim, number, ending):
    source = WAITS.replace("APART", str(ending == "interrupted"))
    with agents.start(service.url, source) as recorder:
        *_, agent, child = recorder.stdout.readline().split()
        os.kill(recorder.pid if victim == "recorder" else int(agent), number)
        recorder.communicate()
    assert recorder.returncode == (-number if ending == "unfinished" else 128 + number)
    assert eventually(lambda: not is_running(agent) and not is_running(child))
    run = cli.json("show", "last")
    assert (run["ending"], run["events"][1]["text"]) == (ending, "answer 1")
    assert "unfinished" in cli("show", "last").stdout
    cli("verify")


def test_a_full_disk_stops_the_run_and_keeps_all_that_the_agent_saw(service, agents, cli):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    command = agents.script("while True: print(ask('again'), flush=True)")
    arguments = "record", "--tap", f"API={service.url}", "--", *command
    with cli.start(*arguments, preexec_fn=limit_files) as recorder:
        stdout, stderr = recorder.communicate()
    assert recorder.returncode == 2
    assert "Cannot write" in stderr
    run = cli.json("show", "last")
    assert run["ending"] == "aborted"
    assert run["totals"]["responses"] >= len(stdout.splitlines()) > 10
    cli("verify")


def test_an_agent_posts_checks_and_notes_from_any_language(agents, cli):
    source = """
        import stillframe
        stillframe.check("found", 1)
        stillframe.note("halfway", {"n": 1})
        API = os.environ["STILLFRAME_URL"]
        print(call("/check", {"name": "paid", "ok": False, "by": "script"})[0])
        print(call("/check", {"name": "paid", "ok": "false"})[0])
        API = API.rpartition("/")[0]
        print(call("/check", {"name": "forged", "ok": True})[0])
        print({"evidence", "recorder", "redact", "replay"} & set(sys.modules))
    """
    assert cli("record", "--", *agents.script(source)).stdout == "204\n400\n400\nset()\n"
    run = cli.json("show", "last")
    verdicts = [(check["name"], check["ok"], check["by"]) for check in run["checks"]]
    assert verdicts == [("found", True, "agent"), ("paid", False, "agent")]
    assert (run["passed"], run["events"][1]["data"]) == (False, {"n": 1})


def test_checks_and_notes_do_nothing_outside_a_run(cli):
    code = "import stillframe; print(stillframe.check('a', True), stillframe.note('b'))"
    assert subprocess.check_output([sys.executable, "-c", code], env=cli.env) == b"None None\n"


def test_the_agents_own_sitecustomize_still_runs(agents, cli):
    (cli.folder / "sitecustomize.py").write_text("import sys; sys.mine = True")
    command = agents.script("print(getattr(sys, 'mine'))")
    assert cli("record", "--", *command, env={"PYTHONPATH": str(cli.folder)}).stdout == "True\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_after_the_agents_end_keeps_the_run_and_ends_the_series(cli, number):
    # What the agent leaves behind signals the recorder at the moment when it is cleared away.
    child = f"trap 'kill -{number:d} $PPID; exit' TERM; touch ready; sleep 100 & wait"
    agent = f"({child}) & until [ -e ready ]; do sleep 0.01; done; echo done"
    flags = "--repeat", 2, "--check", "done=done"
    done = cli("record", *flags, "--", "sh", "-c", agent, code=None)
    assert done.returncode in (-number, 128 + number)
    [run] = cli.json("ls")["runs"]
    assert (run["ending"], len(run["checks"])) == ("exited", 1)


def test_a_temporary_folder_too_deep_for_a_socket_is_named(cli):
    (deep := cli.folder / ("d" * 110)).mkdir()
    done = cli("record", "--", "true", env={"TMPDIR": str(deep)}, code=2)
    assert "Set TMPDIR" in done.stderr


def test_a_pipe_that_closes_is_never_taken_for_a_finding(cli):
    def into_a_closed_pipe(*arguments):
        reader, writer = os.pipe()
        os.close(reader)
        with cli.start(*arguments, stdout=writer, stderr=writer) as process:
            os.close(writer)
        return process.returncode

    assert into_a_closed_pipe("record", "--repeat", 2, "--", "sh", "-c", "exit 3") == 3
    assert cli.json("ls")["total"] == 2
    assert into_a_closed_pipe("replay", "last") == 0
    assert into_a_closed_pipe("ls") == 141


@pytest.mark.parametrize("closed", [1, 2])
def test_a_closed_stream_counts_as_discarded(cli, closed):
    agent = "sh", "-c", "echo out; echo err >&2; exit 3"
    with cli.start("record", "--", *agent, preexec_fn=lambda: os.close(closed)) as recorder:
        recorder.communicate()
    run = cli.json("show", "last")
    assert (recorder.returncode, run["stdout"], run["stderr"]) == (3, "out\n", "err\n")
