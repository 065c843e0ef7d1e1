"""A real series, retested with its site, its browser and its model stopped."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from evidence.events import Prompt, ToolCall, Turn
from replay.retest.asking import Patience, ask
from replay.retest.endpoint import endpoint
from stillframe.agent import parts
from stillframe.agent.parts.needs import LLAMA_SERVER
from stillframe.agent.practice import BOOKS, checks_for, task_for
from tests.fixtures.needs import lacking


def test_one_command_gives_the_table_for_two_real_models(cli, llama, model_file, chromium):
    quantize = shutil.which("llama-quantize", path=Path(LLAMA_SERVER.find()).parent)
    if not quantize:
        lacking("llama-quantize is not beside llama-server.")
    small = cli.folder / "small.gguf"
    subprocess.run([quantize, model_file, small, "Q8_0"], check=True, capture_output=True)
    with parts.llama_server(model_file) as first, parts.practice_site() as site:
        for book in BOOKS[:2]:
            taps = "--tap", f"OPENAI_BASE_URL={first}", "--tap", f"CDP_URL={chromium}"
            agent = sys.executable, "-m", "stillframe", "agent", task_for(book), "--start", site
            check = f"price={checks_for(book)['price']}"
            cli("record", "--series", "books", *taps, "--check", check, "--", *agent)
    with parts.llama_server(small) as second:
        report = cli.json("retest", "books", "--model", llama, "--model", second)
    small.unlink()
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
    response = ask(endpoint(llama, dialect=dialect), prompt, Patience()).response
    assert response.error is None
    assert 0 < response.output_tokens <= 4
