"""A live model on the recorded browser. The models here are scripted."""

import ssl

import pytest
import trustme
from aiohttp import web

from stillframe._api.live_replay import replay_live
from tests.fixtures.retest import chat
from tests.fixtures.services import Service

ROUTE = "click Travel", "click Eleven Harbours", "done"
ASKING = "print(ask('one', model='first'), ask('two', model='first'), ask('three', model='first'))"


@pytest.fixture
def walked(walks):
    url, stop = walks.shop()
    done = walks.record(url, ROUTE, "--name", "walk", "--check", r"price=^Price\s£12.99")
    stop()
    return done


def test_a_model_that_chooses_the_same_makes_a_new_run_that_replays(walks, walked, store):
    done = walks.live("walk", ROUTE)
    assert done.stdout == walked.stdout and len(done.prompts) == 3
    report = done.report
    assert (report["passed"], report["followed"], report["recorded_steps"]) == (True, 3, 3)
    assert report["parent"] == store.find("walk")[0].header.id and not report["frozen"]
    assert report["parent"] in walks.cli("show", "walk-live").stdout
    assert walks.replay("walk-live").stdout == walked.stdout


def test_another_click_is_off_the_recording_and_neither_pass_nor_fail(walks, walked):
    done = walks.live("walk", ["click Travel", "click Maps I Left Behind"], code=1)
    assert (done.report["passed"], done.report["followed"]) == (None, 1)
    assert 'recorded  click link "Eleven Harbours"' in done.stderr
    assert "Maps I Left Behind" in done.report["fork"]["now"]
    assert "off the recording" in walks.cli("ls").stdout
    assert "not whole" not in walks.replay("walk-live").stderr


def test_a_model_that_stops_early_has_failed(walks, walked):
    report = walks.live("walk", ["click Travel", "done"], code=1).report
    assert (report["passed"], report["left"], report["followed"]) == (False, None, 1)


def test_an_effect_that_is_left_out_is_not_answered_as_if_it_had_been_made(walks):
    site = walks.site({"/": "<h1>Home</h1><a href=/a>A</a> <a href=/b>B</a>"})
    source = """
    from tests.fixtures.devtools import own_tab
    with own_tab(os.environ["CDP_URL"]) as tab:
        while (path := ask("Where?")) != "done":
            tab.call("Page.navigate", url=sys.argv[1] + path)
    """
    walks.record(site.url, ["/a", "/b", "done"], source=source)
    assert "left out an effect of step 1" in walks.live("last", ["/b", "done"], code=1).stderr


def test_a_browser_that_is_named_is_live_from_the_start(walks):
    pages = {"/": "<h1>Home</h1><a href=/a>A</a>", "/a": "<h1>A</h1>old"}
    walks.record(walks.site(pages).url, ["click A", "done"], "--pages")
    pages["/a"] = "<h1>A</h1>new"
    done = walks.live("last", ["done"], "--from", 2, "--live", f"CDP_URL={walks.chromium}")
    assert done.stdout == "A\nnew\n" and len(done.prompts) == 1 and not done.report["frozen"]


def test_from_gives_the_recorded_answers_before_its_step(agents, service, walks):
    agents.record(f"{service.url}/v1", ASKING, "--name", "asks")
    model = walks.model("new")
    done = walks.replay("asks", "--from", 3, "--live", f"API={model.url}/other/v2#second")
    assert done.stdout == "answer 1 answer 2 new\n" and len(service.requests) == 3
    assert model.prompts == [
        {"messages": [{"role": "user", "content": "three"}], "model": "second"}
    ]
    assert model.requests[0].path == "/other/v2/chat/completions"
    assert walks.replay("asks-live").stdout == done.stdout


def test_from_alone_asks_the_recorded_model_again(agents, service, store):
    agents.record(service.url, ASKING, "--name", "asks")
    assert agents.cli("replay", "asks", "--from", 2).stdout == "answer 1 answer 4 answer 5\n"
    assert store.find("asks-live")[0].provenance().services["API"].kind == "model"


def test_another_prompt_before_the_step_reaches_no_model(agents, service, walks):
    agents.record(service.url, ASKING)
    agents.script("sys.exit(ask('uno', model='first'))")
    done = walks.live("last", ["new"], "--from", 2, code=1)
    assert not done.prompts and "now       uno" in done.stderr


def test_a_hard_coded_host_can_lead_to_a_local_model(agents, walks, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    vendor = Service(context)
    host = f"localhost:{vendor.port}"
    command = agents.script(f"API = 'https://{host}/v1'\nprint(ask('one'))")
    env = {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    agents.cli("record", "--proxy", host, "--", *command, env=env)
    vendor.stop()
    model = walks.model("local")
    assert walks.replay("last", "--live", f"{host}={model.url}/v1").stdout == "local\n"
    assert model.requests[0].host == f"127.0.0.1:{model.port}"


def test_an_error_of_the_models_server_is_not_a_failure(agents, service):
    agents.record(service.url, ASKING)

    @service.handles
    async def overloaded(_):
        raise web.HTTPServiceUnavailable

    assert "did not answer: 503" in agents.cli("replay", "last", "--live", "API", code=2).stderr
    assert agents.cli.json("ls")["runs"][-1]["passed"] is None


def test_the_python_api_makes_a_series_from_a_series(agents, service, store, monkeypatch, tmp_path):
    agents.record(service.url, ASKING, "--series", "asks", "--repeat", 2)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    made = [each.run.header for each in replay_live("asks", live={"API": service.url}, store=store)]
    assert [header.label for header in made] == ["asks-live/1", "asks-live/2"]
    assert [header.parent for header in made] == [run.header.id for run in store.find("asks")]
    assert made[0].folder == str(tmp_path)


def test_mistakes_are_named_and_store_nothing(agents, service, store):
    agents.record(service.url, ASKING, "--name", "asks")
    mistakes = {
        ("--live", f"MODEL={service.url}"): "where NAME is API",
        ("--live", "API=nonsense"): "is not a URL",
        ("--live", "API", "--live", "API"): "given twice",
        ("--from", 4): "has 3 steps",
        ("--from", 2, "--strict"): "--strict is for an exact replay",
        ("--from", 2, "--name", "asks"): "is taken",
        ("--name", "new"): "Add --live or --from",
    }
    for flags, message in mistakes.items():
        assert message in agents.cli("replay", "asks", *flags, code=2).stderr
    service.stop()
    assert "does not answer at" in agents.cli("replay", "asks", "--from", 1, code=2).stderr
    assert len(store) == 1


def test_a_run_that_went_live_halfway_is_listed_under_the_live_model(agents, scripted_model, store):
    def named(model):
        return scripted_model(lambda body: chat("yes") | {"model": model}).url

    agents.record(named("recorded"), ASKING, "--name", "asks")
    agents.cli("replay", "asks", "--from", 2, "--live", f"API={named('live')}")
    assert [run.summary.model for run in store.runs()] == ["recorded", "live"]
