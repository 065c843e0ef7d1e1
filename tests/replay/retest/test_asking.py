"""What a model is sent in the dialect that was recorded, and which steps are not sent."""

import gzip
import json

import pytest

from stillframe import endpoint, publish, retest, retests, why
from stillframe._core.evidence.base.errors import BadInput
from stillframe._core.evidence.datamodel.events import (
    Image,
    Prompt,
    Response,
    Source,
    ToolCall,
    Turn,
    to_entry,
)
from tests.fixtures.recorded_requests import PATHS, PNG, REQUESTS, SIGNATURE, reply
from tests.fixtures.retest import chat, click, model_call, question

every_dialect = pytest.mark.parametrize("dialect", REQUESTS)


@pytest.fixture
def recorded(stored, scripted_model):
    """Stores `run` in a dialect, and gives a server that repeats its answer and the endpoint."""

    def put(dialect, body=None, headers=()):
        answer = reply(dialect, click("a1"))
        stored(
            *model_call(1, body or REQUESTS[dialect], answer, PATHS[dialect], headers), name="run"
        )
        server = scripted_model(lambda body: answer)
        return server, endpoint(f"{server.root}#other", dialect=dialect)

    return put


def renamed(dialect):
    body = REQUESTS[dialect]
    return body | {"model": "other"} if "model" in body else body


@every_dialect
def test_the_recorded_bytes_are_sent_with_only_the_name_changed(store, recorded, dialect):
    data = json.dumps(REQUESTS[dialect], indent="\t").encode()
    server, model = recorded(dialect, gzip.compress(data), (("Content-Encoding", "gzip"),))
    [row] = retest("run", models=model, store=store).models
    assert (row.agreed, row.lost) == (1, {})
    assert server.bodies == [json.dumps(renamed(dialect), indent="\t").encode()]
    assert server.requests[0][0] == PATHS[dialect].replace("first", "other")


def test_a_vendors_feature_header_is_sent_and_no_other(store, recorded):
    headers = (
        ("Anthropic-Beta", "computer-use-2025-11-24"),
        ("x-api-key", "REDACTED"),
        ("X-Me", "1"),
    )
    server, model = recorded("anthropic", headers=headers)
    retest("run", models=[model, f"{server.url}#chat"], store=store)
    own, other = ({k.lower(): v for k, v in sent.items()} for _, sent in server.requests)
    assert own["anthropic-beta"] == "computer-use-2025-11-24"
    assert not {"x-api-key", "x-me"} & own.keys() and "anthropic-beta" not in other


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, item in items for leaf in leaves(item, (*path, key))}


@every_dialect
def test_a_variant_changes_nothing_else(store, recorded, dialect, tmp_path):
    server, model = recorded(dialect)
    (tmp_path / "s").write_text("Be terse.")
    variants = "temperature=0.5,max_tokens=9", f"system={tmp_path / 's'}"
    rows = retest("run", models=model, variants=variants, store=store).models
    assert [(row.agreed, row.lost) for row in rows] == [(1, {})] * 3
    plain, warmer, terse = map(leaves, server.asked)
    assert sorted(value for _, value in plain ^ warmer) == [0.5, 4, 9]
    changed = {value for _, value in plain ^ terse}
    assert changed - {"text", "ephemeral", "developer", "system"} == {"Browse.", "Be terse."}


@every_dialect
def test_no_images_takes_out_the_images_and_says_so(store, recorded, dialect):
    server, model = recorded(dialect)
    [row] = retest("run", models=model, images=False, store=store).models
    assert (row.agreed, row.lost) == (1, {"the images, as --no-images asks": 1})
    [sent] = map(bytes.decode, server.bodies)
    assert PNG not in sent
    for kept in "A page", "cache_control", "cachePoint", "functions.look:0", SIGNATURE:
        assert sent.count(kept) == json.dumps(REQUESTS[dialect]).count(kept)


@every_dialect
def test_what_a_bundle_hides_is_never_sent(store, recorded, dialect, tmp_path):
    server, model = recorded(dialect)
    publish("run", out=tmp_path / "bundle", store=store)
    [row] = retest(tmp_path / "bundle", models=model, store=store).models
    assert (row.decisions, server.asked) == (0, [])
    assert row.not_askable == {"the bundle hides an image (--no-images asks without it)": 1}
    [row] = retest(tmp_path / "bundle", models=model, images=False, store=store).models
    assert row.agreed == 1
    assert "⟦" not in json.dumps(server.asked, ensure_ascii=False)


def test_a_bundles_prompt_has_the_holes_that_its_answer_has(
    store, stored, scripted_model, tmp_path
):
    def typed(address):
        return json.dumps({"action": "type", "target": "a3", "text": address})

    stored(*model_call(1, question("ada@mail.org"), chat(typed("ada@mail.org"))), name="run")
    publish("run", out=tmp_path / "bundle", store=store)
    server = scripted_model(lambda body: typed(body["messages"][-1]["content"].split()[-1]))
    [row] = retest(tmp_path / "bundle", models=server.url, store=store).models
    assert server.asked[0]["messages"][-1]["content"].endswith("⟦EMAIL1⟧")
    assert (row.errors, row.failures) == (0, {})
    assert row.lost == {"the values that the bundle hides, for which their labels stand": 1}


def test_the_try_that_was_answered_is_the_one_that_is_asked(store, stored, scripted_model):
    refused = model_call(1, question("go") | {"top_p": 2}, {"error": "top_p is too large"})
    stored(*refused, *model_call(2, question("go"), chat(click("a1"))), name="run")
    server = scripted_model()
    retest("run", models=server.url, store=store)
    assert server.asked == [question("go")]


def imported_step(step, *turns, answer=None):
    prompt = Prompt(messages=turns, step=step, source=Source(f"line {step}"))
    return to_entry(prompt), to_entry(answer or Response(text=click("a1"), step=step))


def user(text="Go", url=None, **fields):
    return Turn(role="user", text=text, images=(Image(url=url),) if url else (), **fields)


def test_steps_that_are_not_askable_are_counted_and_in_no_score(cli, store, stored, scripted_model):
    omitted = user("Observation: A screenshot. (Omitted in context.)")
    call = Response(tool_calls=(ToolCall(name="search"),), step=6)
    stored(
        *imported_step(1, omitted),
        *imported_step(2, user("__REDACTED__")),
        *imported_step(3, user(url="data:image/png;base64,{b64_img}")),
        *imported_step(4, user(url="<base64-data-removed>")),
        *imported_step(5, user(extra={"parts": [{"type": "image", "source": {"path": "1.png"}}]})),
        *imported_step(6, user(), answer=call),
        *imported_step(7, omitted, Turn(role="assistant", text="Next"), user()),
        *imported_step(8, user("Go [300 lines omitted]")),
        *imported_step(9, user("The page: ⟦SITE1⟧")),
        name="run",
    )
    server = scripted_model()
    command = "retest", "run", "--model", server.url
    [row] = cli.json(*command, "--fail-under", "1")["models"]
    assert (row["decisions"], row["agreed"], row["errors"], len(server.asked)) == (2, 2, 0, 2)
    assert list(row["not_askable"].values()) == [2, 2, 1, 1, 1]
    assert row["lost"] == {"earlier observations, which the source omits": 1}
    assert retests("run", store=store)[0].models[0].not_askable == row["not_askable"]
    shown = cli(*command, "--no-images").stdout
    assert "5/5" in shown and "the images, as --no-images asks" in shown
    assert "2 prompts where the source omits the observation" in shown
    with pytest.raises(BadInput, match="Step 3 of run is not askable: an image is only a place"):
        why("run", step=3, model=server.url, store=store)


def test_a_dialect_that_cannot_show_an_image_or_a_tool_is_not_asked(store, stored, scripted_model):
    call = {"id": "1", "function": {"name": "look", "arguments": "{}"}}
    stored(*model_call(1, REQUESTS["openai-chat"], chat(None, tool_calls=[call])), name="run")
    model = endpoint(scripted_model().root, dialect="llama.cpp")
    reasons = [
        retest("run", models=model, images=images, store=store).models[0].not_askable
        for images in (True, False)
    ]
    assert reasons == [
        {"llama.cpp cannot take an image (--no-images asks without it)": 1},
        {"llama.cpp cannot offer the tool that the recorded answer calls": 1},
    ]


def test_a_retest_that_measured_nothing_exits_2(cli, stored, shop_runs, scripted_model):
    shop_runs()
    stored(*imported_step(1, user("__REDACTED__")), name="gaps")
    url = scripted_model(lambda body: (401, {"error": "no key"})).url
    failed = cli("retest", "shop", "--model", url, code=2)
    assert "HTTP 401: no key" in failed.stdout and "every answer was an error" in failed.stderr
    assert not cli.json("retest", "gaps", "--model", url, code=2)["ok"]


def test_why_drops_lines_from_the_recorded_request(store, recorded):
    server, model = recorded("anthropic")
    assert why("run", step=1, model=model, repeat=1, store=store).needed == []
    assert server.asked[0] == renamed("anthropic")
    assert all(body["tools"] == REQUESTS["anthropic"]["tools"] for body in server.asked)


def test_another_vendor_is_not_asked_about_a_built_in_set_of_tools(store, stored, scripted_model):
    body = REQUESTS["anthropic"] | {"tools": [{"type": "browser_toolset_20260801"}]}
    call = {"type": "tool_use", "id": "t2", "name": "navigate", "input": {"url": "/"}}
    stored(*model_call(1, body, {"content": [call]}, PATHS["anthropic"]), name="run")
    [row] = retest("run", models=scripted_model().url, store=store).models
    assert row.not_askable == {
        "openai-chat cannot offer the tool that the recorded answer calls": 1
    }
