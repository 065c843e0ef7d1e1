"""ls, show, diff, grep, verify and rm, and what all commands do with bad input."""

import json
import sys

import pytest
from aiohttp import web

from stillframe._core.evidence.datamodel.entries import Exit
from stillframe._core.evidence.datamodel.events import (
    Check,
    Effect,
    Element,
    Note,
    Prompt,
    Response,
    Turn,
    to_entry,
)
from stillframe._core.evidence.datamodel.provenance import Telemetry, as_facts
from stillframe._core.evidence.run import Header
from tests.fixtures.services import completion


def clicks(*names, element_id="1"):
    for step, name in enumerate(names, 1):
        yield to_entry(Prompt(step=step, messages=(Turn(role="user", text="choose"),)))
        yield to_entry(Response(step=step, text=json.dumps({"action": "click", "target": name})))
        link = Element(id=element_id, role="link", name=name)
        yield to_entry(Effect(step=step, action="click", element=link))


def test_repeat_makes_a_series_whose_runs_have_places(service, agents, cli):
    source = "sys.exit(ask('hi') == 'answer 2')"
    agents.record(service.url, source, "--series", "trials", "--repeat", 3, code=1)
    assert [run["passed"] for run in cli.json("ls")["runs"]] == [True, False, True]
    assert cli.json("show", "trials/2")["exit_code"] == 1
    totals = {"responses": 3, "errors": 0, "tool_calls": 0, "input_tokens": 21, "output_tokens": 9}
    assert cli.json("show", "trials")["totals"] == totals | {"screenshots": 0}
    assert cli("replay", "trials").stderr.count("as recorded") == 3
    assert "trials/1" in cli("diff", "trials", "last", code=2).stderr
    cli("rm", "trials/1")
    assert "trials/1" not in cli("ls").stdout
    assert len(cli.json("rm", "trials")["runs"]) == 2


def test_a_series_gives_its_figures(store, cli):
    for seconds, battery in (10, 80), (20, 70), (40, 61), (30, 55):
        with store.begin(Header(series="s")) as writer:
            writer.append(
                as_facts(Telemetry(battery=battery)),
                to_entry(Response(step=1, time=seconds / 2, seconds=seconds / 2)),
                to_entry(Effect(step=1, action="click", time=seconds, seconds=seconds / 5)),
                to_entry(Check(name="price", ok=seconds < 40, by="script")),
            )
            writer.finish(Exit(time=seconds, code=0))
    figures = cli.json("show", "s")
    assert figures["checks"] == [{"name": "price", "by": "script", "passed": 3, "run_count": 4}]
    assert figures["seconds"] == {"min": 10, "median": 25, "max": 40}
    assert figures["time_shares"] == pytest.approx({"model": 0.5, "browser": 0.2, "agent": 0.3})
    assert [(h["passed"], h["median_seconds"]) for h in figures["halves"]] == [(2, 15), (1, 35)]
    assert (figures["temperature"], figures["totals"]["input_tokens"]) == (None, None)
    assert "80% to 55%" in cli("show", "s").stdout


def test_diff_leads_with_the_first_decision_that_differs(stored, cli):
    stored(*clicks("Phones", "Note 8"), name="a")
    stored(*clicks("Phones", "Note 8.0", "Back"), name="b")
    stored(*clicks("Phones", "Note 8", element_id="99"), name="c")
    lines = cli("diff", "a", "b", code=1).stdout.splitlines()
    assert lines[0] == "The first decision that differs is at step 2."
    assert 'link "Note 8"' in lines[1]
    assert 'link "Note 8.0"' in lines[2]
    assert cli.json("diff", "a", "b", code=1)["first_difference"] == 2
    assert cli.json("diff", "a", "c")["ok"]


def test_grep_finds_events_traffic_and_output(service, agents, cli):
    agents.record(service.url, "ask('one'); ask('a Needle'); print('Need', 'le', sep='')")
    found = cli.json("grep", "-i", "needle")["matches"]
    assert [(match["step"], match["kind"]) for match in found] == [(2, "prompt"), (2, "stdout")]
    assert cli.json("grep", "prompt_tokens")["matches"][0]["kind"] == "raw"
    assert cli("grep", "needle", code=1).stdout == ""
    assert "not a regular expression" in cli("grep", "-E", "(", code=2).stderr


def test_recorded_text_stays_text(stored, cli):
    hostile = "[/ [bold] \x1b]0;title\x07 \x9b \u202e"
    stored(to_entry(Note(text=hostile)), to_entry(Response(text=hostile, model=hostile)))
    for command in "show last", "show last --step 1", "show last --raw", "ls", "grep bold":
        for flags in [], ["--json"]:
            printed = cli(*command.split(), *flags).stdout
            assert "[bold]" in printed
            assert not set(printed) & set("\x1b\x07\x9b\u202e")
    assert cli.json("show", "last")["events"][0]["text"] == hostile


def test_ls_and_show_open_no_more_than_they_print(service, agents, cli):
    @service.handles
    async def long(_):
        return web.json_response(completion("word " * 2000))

    agents.record(service.url, "ask('hi')", "--name", "big")
    listed = cli("ls").stdout
    for path in [*cli.store.glob("blobs/*/*"), *cli.store.glob("runs/*/journal")]:
        path.unlink()
    assert cli("ls").stdout == listed
    assert cli.json("verify", code=1)["problems"][0]["run"] == "big"


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("show absent", "no run 'absent'"),
        ("replay absent", "no run 'absent'"),
        ("rm taken absent", "no run 'absent'"),
        ("show taken --step 9", "no step 9"),
        ("record --name taken -- touch ran", "is taken"),
        ("record --tap API=localhost:80 -- touch ran", "not a URL"),
        ("record --tap API=http://h:port -- touch ran", "not a URL"),
        ("record --tap http://h -- touch ran", "name of the variable"),
        ("record --tap UNSET -- touch ran", "UNSET is not set"),
        ("record --proxy http://h -- touch ran", "HTTPS"),
        ("record --check a=( -- touch ran", "not a regular expression"),
        ("record --check a -- touch ran", "NAME=REGEX"),
        ("record -- no-such-agent", "was not found"),
        ("record -- ./broken", "Cannot start"),
        ("record", "after `--`"),
        ("record --max-body lots -- touch ran", "number of MB"),
        ("record --store broken -- touch ran", "broken"),
    ],
)
def test_bad_input_gets_one_message_and_loses_nothing(stored, store, cli, command, said):
    stored(name="taken")
    (cli.folder / "broken").write_text("#!/no/such/shell\n")
    (cli.folder / "broken").chmod(0o755)
    [message] = cli(*command.split(), code=2).stderr.splitlines()
    assert said in message
    assert [run.header.name for run in store.runs()] == ["taken"]
    assert not (cli.folder / "ran").exists()


@pytest.mark.parametrize("command", ["ls", "verify", "rm old", "record -- true"])
def test_a_newer_store_is_refused(stored, store, cli, command):
    stored(name="old")
    (store.path / "format").write_text("stillframe store 99\n")
    assert "Upgrade stillframe" in cli(*command.split(), code=2).stderr
    assert len(store) == 1


def test_the_store_is_named_by_a_flag_in_either_place_or_by_a_variable(cli):
    cli("record", "--store", "elsewhere", "--name", "there", "--", sys.executable, "-c", "")
    assert "there" in cli("--store", "elsewhere", "ls").stdout
    assert "there" in cli("ls", env={"STILLFRAME_STORE": "elsewhere"}).stdout
    assert not cli.store.exists()
