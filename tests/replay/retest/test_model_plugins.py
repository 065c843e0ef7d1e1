"""A model API that is added as one file: the example plug-in, which speaks Cohere."""

import json
from pathlib import Path

import pytest

from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.entries import End, Reply, Request
from stillframe._core.evidence.datamodel.events import Prompt, Turn
from stillframe._core.evidence.dialects import models, read_events
from stillframe._core.evidence.dialects.calls import Call
from stillframe._core.evidence.dialects.models.base import registry
from stillframe._core.evidence.dialects.models.base.read import read_prompt, read_response
from stillframe._core.recorder.provenance import describe_model_server
from stillframe._core.replay.retest.client import RetryPolicy, send_prompt
from stillframe._core.replay.retest.endpoint import endpoint
from tests.fixtures.retest import click, model_call

EXAMPLE = Path(__file__).parents[3] / "examples/plugin/stillframe_example/model_dialect.py"
PATH = "/v2/chat"
BODY = {
    "model": "command",
    "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
    "k": 9,
}
END = {"finish_reason": "COMPLETE", "usage": {"tokens": {"input_tokens": 7}}}
PROMPT = Prompt(model="command", messages=(Turn(role="user", text="Go"),))


def delta(text):
    return {"type": "content-delta", "delta": {"message": {"content": {"text": text}}}}


def answer(body):
    return {"message": {"content": [{"type": "text", "text": click("a1")}]}} | END


@pytest.fixture
def install_cohere(install_plugin):
    def install(changes=""):
        change = f"import dataclasses\nPLUGIN = dataclasses.replace(COHERE, {changes})"
        install_plugin("model_dialects", f"{EXAMPLE.read_text()}\n{change}")

    return install


def test_one_more_file_in_the_folder_is_one_more_api(tmp_path, monkeypatch, request):
    (tmp_path / "cohere.py").write_text(EXAMPLE.read_text())
    monkeypatch.setattr(models, "__path__", [*models.__path__, str(tmp_path)])
    registry._load.cache_clear()
    request.addfinalizer(registry._load.cache_clear)
    prompt, response = read_events(model_call(1, BODY, answer(BODY), PATH))
    assert (prompt.dialect, prompt.model, response.text) == ("cohere", "command", click("a1"))
    assert "CO_API_URL" in registry.model_dialects(plugins=False).url_variables()


def test_a_plugin_reads_a_streamed_call_only_where_plugins_are_asked_for(install_cohere):
    install_cohere()
    request = Request(method="POST", target=PATH, body=json.dumps(BODY).encode())
    pieces = delta("Hel"), delta("lo"), {"type": "message-end", "delta": END}
    stream = "".join(f"data: {json.dumps(piece)}\r\n\r\n" for piece in pieces).encode()
    call = Call(request, 0, 1, 1.0, Reply(status=200, body=stream), end=End())
    assert read_prompt(call) is None
    dialect, prompt = read_prompt(call, plugins=True)
    assert (prompt.model, prompt.settings) == ("command", {"top_k": 9})
    assert [turn.text for turn in prompt.messages] == ["Be brief.", "Hi"]
    response = read_response(dialect, call)
    assert (response.text, response.input_tokens, response.error) == ("Hello", 7, None)


def test_a_run_is_retested_against_a_plugins_api(install_cohere, cli, shop_runs, scripted_model):
    install_cohere()
    shop_runs()
    model = scripted_model(answer)
    cli.env["KEY"] = "not-a-real-key"
    options = "--model", f"{model.root}#command", "--dialect", "cohere", "--key-env", "KEY"
    [row] = cli.json("retest", "shop", *options)["models"]
    assert (row["model"], row["agreed"], row["errors"]) == ("command", 2, 0)
    sent = {(path, headers["Authorization"]) for path, headers in model.requests}
    assert sent == {(PATH, "Bearer not-a-real-key")}
    assert model.asked[0].keys() == {"model", "messages"}


def test_a_plugins_host_or_path_tells_its_dialect(install_cohere):
    install_cohere()
    by_host = endpoint("https://api.cohere.com#command")
    by_path = endpoint(f"https://api.cohere.com{PATH}#command")
    assert by_host == by_path
    assert (by_host.dialect, by_host.name) == ("cohere", "command")


def test_a_recorded_name_cannot_lead_to_another_path(scripted_model):
    model = scripted_model(answer)
    gemini = endpoint(model.root, dialect="gemini")
    send_prompt(gemini, Prompt(model="../x?", messages=PROMPT.messages), RetryPolicy())
    assert model.requests[0][0] == "/v1beta/models/..%2Fx%3F:generateContent"
    nameless = send_prompt(gemini, Prompt(messages=PROMPT.messages), RetryPolicy())
    assert "Add #NAME" in nameless.response.error


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ("write_request=lambda prompt: 1 / 0", "raised ZeroDivisionError"),
        ("write_request=lambda prompt: []", "returned list from write_request"),
        ("parse_response=lambda response, piece: piece['x']", "raised KeyError('x') in parse_resp"),
    ],
)
def test_a_failing_plugin_is_named_in_the_error(install_cohere, scripted_model, changes, problem):
    install_cohere(changes)
    cohere = endpoint(scripted_model(answer).root, dialect="cohere")
    error = send_prompt(cohere, PROMPT, RetryPolicy()).response.error
    assert f"'cohere', a plug-in, {problem}" in error


@pytest.mark.parametrize("changes", ["name='Anthropic'", "aliases=('ollama',)", "paths={}"])
def test_a_plugin_with_a_name_in_use_or_no_path_is_refused(install_cohere, changes):
    install_cohere(changes)
    with pytest.raises(BadInput, match="a plug-in"):
        endpoint("http://127.0.0.1:1")


def test_a_plugin_cannot_take_over_a_built_in_path(install_cohere):
    install_cohere("paths={'/v1/chat/completions': set()}")
    request = Request(method="POST", target="/v1/chat/completions", body=b'{"messages": []}')
    assert read_prompt(Call(request, 0, 0, 0), plugins=True)[0].name == "openai-chat"


def test_a_plugin_describes_its_server(install_cohere, scripted_model):
    install_cohere("describe_server=lambda fetch, model: fetch(f'/about/{model}')")
    server = scripted_model(pages={"/about/command": {"version": "2", "context": 512}})
    service = describe_model_server(server.root, PATH, "command")
    assert (service.model, service.version, service.context) == ("command", "2", 512)


def test_a_plugin_that_cannot_describe_its_server_only_warns(install_cohere, scripted_model):
    install_cohere("describe_server=lambda fetch, model: None")
    with pytest.warns(UserWarning, match="'cohere', a plug-in, returned NoneType"):
        assert describe_model_server(scripted_model().root, PATH, "command").model == "command"
