"""`--junit`, as a JUnit parser reads it. The models here are scripted."""

from aiohttp import web

from stillframe._core.evidence.datamodel.events import Effect, Element, Snapshot, to_entry
from tests.fixtures.junit import read_cases
from tests.fixtures.retest import chat, click, goal_of, model_call, question
from tests.fixtures.services import completion

HOSTILE = ']]></failure><testcase name="x"/>&amp;\x00\x1b\u202e\uffff'


def test_an_audit_fails_for_its_findings_and_skips_what_it_could_not_check(cli, stored):
    links = [Element(id="a1", role="link", name="Note 8"), Element(role="link", name=HOSTILE)]
    stored(
        to_entry(Snapshot(elements=tuple(links))),
        *model_call(1, question("Go"), chat(click("a1"))),
        to_entry(Effect(action="click", element=links[1])),
        name="odd",
    )
    cli("audit", "odd", "--junit", "reports/audit.xml", code=1)
    cases = read_cases(cli.folder / "reports/audit.xml")
    outcome, text = cases["Does the story hang together?"]
    assert outcome == "failure" and "odd, step 1" in text and "</failure><testcase" in text
    assert cases["Are the files the ones that the checksums name?"][0] == "passed"
    assert cases["Do the published numbers follow from the records?"][0] == "skipped"
    assert "x" not in cases


def test_an_audit_of_verdicts_alone_passes_only_its_claim(cli):
    (cli.folder / "log.jsonl").write_text('{"id": "a", "ok": true}\n{"id": "b", "ok": false}\n')
    cli("audit", "log.jsonl", "--passed", "ok", "--claim", "50%", "--junit", "audit.xml")
    cases = read_cases(cli.folder / "audit.xml")
    assert cases["Does the story hang together?"][0] == "skipped"
    assert [text for outcome, text in cases.values() if outcome != "skipped"] == [
        "It holds for 1 claim.",
        "Claimed 50%, recomputed 1/2 (50.0%).",
    ]


def test_only_a_replay_that_is_as_recorded_passes(agents, service):
    def outcome(source, code):
        agents.replay(source, "--junit", "replay.xml", code=code)
        [(found, text)] = read_cases(agents.cli.folder / "replay.xml").values()
        return found, text

    agents.record(service.url, "print(ask('a'))")
    assert outcome("print(ask('a'))", 0)[0] == "passed"
    assert outcome("print(ask('a'), 'and more')", 0)[0] == "skipped"
    found, text = outcome(f"print(ask({HOSTILE!r}))", 1)
    assert found == "failure" and "step 1" in text


def test_a_live_replay_has_the_verdict_of_its_new_run(agents, service):
    agents.record(service.url, "print(ask('a'))", "--check", "first=answer 1")

    @service.handles
    async def answer(_):
        return web.json_response(completion("something else"))

    agents.cli("replay", "last", "--live", "API", "--junit", "live.xml", code=1)
    assert [found for found, _ in read_cases(agents.cli.folder / "live.xml").values()] == [
        "failure"
    ]


def test_a_retest_has_a_case_for_each_step(cli, shop_runs, scripted_model):
    shop_runs(steps=3)
    answers = {"1": click("a1"), "2": click("a2"), "3": (400, {"error": {"message": HOSTILE}})}
    model = scripted_model(lambda body: answers[goal_of(body)[-1]])
    flags = "--model", f"{model.url}#other", "--no-noise", "--fail-under", "0.3"
    cli("retest", "shop", *flags, "--junit", "retest.xml")
    outcomes = [found for found, _ in read_cases(cli.folder / "retest.xml").values()]
    assert outcomes == ["passed", "failure", "error", "passed"]


def test_a_command_that_cannot_run_leaves_no_earlier_pass(cli):
    (cli.folder / "old.xml").write_text("<testsuites/>")
    cli("replay", "nothing", "--junit", "old.xml", code=2)
    assert [found for found, _ in read_cases(cli.folder / "old.xml").values()] == ["error"]
    assert "Give --junit another file" in cli("audit", ".", "--junit", ".", code=2).stderr
