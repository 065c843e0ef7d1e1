"""A real series, retested with its site, its browser and its model stopped."""

import sys

import pytest

from stillframe import launchers
from stillframe._core.evidence.datamodel.events import Prompt, ToolCall, Turn
from stillframe._core.replay.retest.client import RetryPolicy, send_prompt
from stillframe._core.replay.retest.endpoint import endpoint
from stillframe.experiments.sites import BOOKS, checks_for, task_for
from stillframe.experiments.sites.bookshop import serve_bookshop


def test_one_command_gives_the_table_for_two_real_models(
    cli, llama, model_file, other_model_file, chromium
):
    with launchers.start_llama_server(model_file) as first, serve_bookshop() as site:
        for book in BOOKS[:2]:
            taps = "--tap", f"OPENAI_BASE_URL={first}", "--tap", f"CDP_URL={chromium}"
            agent = sys.executable, "-m", "stillframe", "agent", task_for(book), "--start", site
            check = f"price={checks_for(book)['price']}"
            cli("record", "--series", "books", *taps, "--check", check, "--", *agent)
    with launchers.start_llama_server(other_model_file) as second:
        report = cli.json("retest", "books", "--model", llama, "--model", second)
    assert [row["model"] for row in report["models"]] == [model_file.stem, "small"]
    for row in report["models"]:
        assert (row["decisions"], row["errors"], row["right"]["trials"]) == (4, 0, 4)
        assert row["agreed"] >= 3
    assert report["noise_floor"]["trials"] == 4  # The first has the recorded file's hash.
    shown = cli.json("show", "books@small/1")["provenance"]["services"]["MODEL"]
    assert len(shown["model_sha256"]) == 64


@pytest.mark.parametrize(
    "dialect", ["openai-chat", "openai-completions", "openai-responses", "anthropic", "llama.cpp"]
)
def test_llama_server_takes_a_prompt_in_each_dialect(llama, dialect):
    turns = (
        Turn(role="system", text="You operate a browser."),
        Turn(role="user", text="Open Travel."),
        Turn(role="assistant", tool_calls=(ToolCall(name="look", arguments={}),)),
        Turn(role="tool", text='link "Travel"'),
    )
    prompt = Prompt(messages=turns, settings={"max_tokens": 4, "temperature": 0})
    response = send_prompt(endpoint(llama, dialect=dialect), prompt, RetryPolicy()).response
    assert response.error is None
    assert 0 < response.output_tokens <= 4
