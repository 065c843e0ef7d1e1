import subprocess
import sys

import pytest
import zstandard

import stillframe
from stillframe._core.evidence.store.single_file import write_single_file
from tests.fixtures.services import PRELUDE

TEST = """
import pytest

@pytest.fixture
def client():
    global API
    API = os.environ["API"]

@pytest.mark.stillframe(taps={"API": "URL"})
def test_agent(client):
    ask("QUESTION")
    assert call("/", Authorization="Bearer SECRET-1")[0] == 200
"""


@pytest.fixture
def run_pytest(service, cli):
    def run(*flags, question="hello", ci="", test=TEST):
        source = PRELUDE + test.replace("URL", service.url).replace("QUESTION", question)
        (cli.folder / "test_it.py").write_text(source)
        command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "stillframe", *flags]
        # Ours is still found by its entry point. The others only take time to import.
        env = cli.env | {"CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        return subprocess.run(command, cwd=cli.folder, env=env, capture_output=True, text=True)

    return run


def test_a_marked_test_records_once_and_then_replays(run_pytest, service, cli):
    assert run_pytest().returncode == run_pytest(ci="true").returncode == 0
    assert len(service.requests) == 2
    [recording] = cli.folder.glob("recordings/test_it/*")
    stored = zstandard.decompress(recording.read_bytes().partition(b"\n")[2][32:])
    assert b"hello" in stored
    assert b"SECRET" not in stored
    assert str(cli.folder).encode() not in stored

    changed = run_pytest(question="goodbye").stdout
    assert "1 failed in" in changed
    assert "now       goodbye" in changed
    assert run_pytest("--stillframe-record", question="goodbye").returncode == 0
    assert run_pytest(question="goodbye").returncode == 0
    assert len(service.requests) == 4


def test_in_ci_a_missing_recording_fails_and_never_goes_live(run_pytest, service):
    done = run_pytest(ci="true")
    assert (done.returncode, service.requests) == (1, [])
    assert "is missing" in done.stdout


def test_a_test_that_failed_leaves_no_recording(run_pytest, service, cli):
    service.stop()
    assert run_pytest().returncode == 1
    assert not (cli.folder / "recordings").exists()


def test_a_unittest_case_is_saved_only_if_it_passed(run_pytest, cli):
    test = """
import pytest, unittest

@pytest.mark.stillframe(taps={"API": "URL"})
class TestAgent(unittest.TestCase):
    def test_passes(self): pass
    def test_fails(self): self.fail()
    def test_skips(self): self.skipTest("not today")
"""
    assert run_pytest(test=test).returncode == 1
    saved = [path.name for path in cli.folder.glob("recordings/test_it/*")]
    assert saved == ["TestAgent.test_passes.frames"]


@pytest.mark.parametrize("mistake", ["", "tap="])
def test_a_mistaken_marker_fails_before_anything_goes_live(run_pytest, service, mistake):
    done = run_pytest(test=TEST.replace("taps=", mistake))
    assert (done.returncode, service.requests) == (1, [])
    assert "The marker takes taps, proxy and strict by name" in done.stdout


def test_the_summary_names_what_a_passing_replay_left_unchecked(run_pytest, cli, store):
    test = "import pytest\n@pytest.mark.stillframe\ndef test_agent(): pass"
    with stillframe.record(store=store) as block:
        block.check("price", True)
    write_single_file(block.run, cli.folder / "recordings/test_it/test_agent.frames")
    done = run_pytest("-W", "error", test=test)
    assert done.returncode == 0
    assert "test_it.py::test_agent: Not checked: 1 check" in done.stdout
    run_pytest("--stillframe-record", test=test)
    assert "Not checked" not in run_pytest(test=test).stdout


def test_what_was_settled_before_the_test_began_gets_advice_that_helps(run_pytest, cli):
    test = """
import pytest, uuid
SESSION = uuid.uuid4().hex

@pytest.mark.stillframe(taps={"API": "URL"})
def test_id(): ask_with(session=SESSION)

@pytest.mark.stillframe(taps={"API": "URL"})
def test_set(): ask_with(tags=" ".join(set("abcdefgh")))

def ask_with(**fields):
    global API
    API = os.environ["API"]
    ask("hello", **fields)
"""
    cli.env["PYTHONHASHSEED"] = "1"
    assert run_pytest(test=test).returncode == 0
    cli.env["PYTHONHASHSEED"] = "2"
    printed = run_pytest(test=test).stdout
    assert "give the marker ignore=['session']" in printed
    assert "set PYTHONHASHSEED=0" in printed
